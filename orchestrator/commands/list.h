/* Every command, in the order of --help. SC_COMMAND(name) stands for `const sc_command sc_command_name`. */
SC_COMMAND(run)
SC_COMMAND(inspect)
SC_COMMAND(validate)
SC_COMMAND(graph)
SC_COMMAND(stages)
SC_COMMAND(status)
SC_COMMAND(report)
SC_COMMAND(generate)
