/* Every stage type, in the order of the reference. SC_STAGE(name) stands for `const sc_stage_def
 * sc_stage_name_def`. */
SC_STAGE(ingest)
SC_STAGE(simulator)
SC_STAGE(aligner)
SC_STAGE(transform)
SC_STAGE(leakage)
SC_STAGE(pooler)
SC_STAGE(profiler)
SC_STAGE(saved_model)
SC_STAGE(attacker)
SC_STAGE(ranker)
SC_STAGE(export)
