/* The attacker: scores every guess of every subkey, for each attack source apart. It never asks for a key. */
#include "stages/attacker/attacker.h"

#include "base/memory.h"
#include "base/parallel.h"

static const sc_option attacker_table[] = {
    {SC_OPT_BOOL(sc_attacker_options, curve), .preset = "true",
     .help = "Score under every refit of the model and at every rung of attack traces, so that the rank is "
             "reported as a curve. Otherwise only the final scores are made."},
    {0},
};

static void check(sc_node *node, sc_problems *problems) {
    size_t models = 0;
    for (size_t i = 0; i < node->input_count; i++)
        models += node->inputs[i]->produces == SC_MODELS;
    const sc_node *windows = sc_node_input(node, SC_WINDOWS),
                  *likelihoods = sc_node_input(node, SC_LIKELIHOODS);
    if (likelihoods && (windows || models))
        sc_node_problem(
            node, problems, "inputs",
            "the likelihoods of '%s' need no pooler or profiler; give them an attacker of their own",
            likelihoods->name);
    else if (!likelihoods && !windows)
        sc_node_problem(node, problems, "inputs", "there is nothing to attack; add a pooler to its inputs");
    else if (windows && models == 0)
        sc_node_problem(node, problems, "inputs",
                        "there is no model to attack with; add a profiler to its inputs");
    else if (models > 1)
        sc_node_problem(node, problems, "inputs", "it takes one profiler; give each an attacker of its own");
}

static bool open_attacker(sc_stage *stage, sc_error *err) {
    (void)err;
    const sc_node *node = sc_stage_node(stage);
    sc_attacker *attacker = sc_stage_data(stage);
    *attacker = (sc_attacker){.victims = SC_NEW(sc_victim, node->route_count),
                              .state = PTHREAD_MUTEX_INITIALIZER,
                              .ended = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < node->route_count; i++)
        attacker->victims[i] = (sc_victim){.stage = stage,
                                           .source = node->routes[i].source,
                                           .opening = PTHREAD_MUTEX_INITIALIZER,
                                           .serving = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

static void *attack_source(void *argument) {
    sc_victim *victim = argument;
    sc_attacker *attacker = sc_stage_data(victim->stage);
    sc_error err = {0};
    bool ok = sc_victim_attack(victim, &err);
    pthread_mutex_lock(&attacker->state);
    attacker->finished++;
    if (!ok && !attacker->failure.kind)
        attacker->failure = err;
    pthread_cond_signal(&attacker->ended);
    pthread_mutex_unlock(&attacker->state);
    return NULL;
}

/* A thread for each source, since a live one may keep its thread waiting for days. */
static bool run(sc_stage *stage, sc_error *err) {
    sc_attacker *attacker = sc_stage_data(stage);
    size_t sources = sc_stage_node(stage)->route_count;
    for (size_t i = 0; i < sources; i++)
        sc_thread_start(attack_source, &attacker->victims[i]);
    pthread_mutex_lock(&attacker->state);
    while (attacker->finished < sources && !attacker->failure.kind)
        pthread_cond_wait(&attacker->ended, &attacker->state);
    *err = attacker->failure;
    pthread_mutex_unlock(&attacker->state);
    return !err->kind;
}

const sc_stage_def sc_stage_attacker_def = {
    .name = "attacker",
    .summary = "Scores every key guess, from a pooler's windows and a profiler's models or from likelihoods.",
    .options = attacker_table,
    .options_size = sizeof(sc_attacker_options),
    .data_size = sizeof(sc_attacker),
    .accepts = SC_WINDOWS | SC_LIKELIHOODS | SC_MODELS,
    .produces = SC_SCORES,
    .roles = 1 << SC_ATTACK,
    .ends_pipeline = true,
    .replicable = true,
    .check = check,
    .open = open_attacker,
    .run = run,
    .methods = sc_attacker_methods,
};
