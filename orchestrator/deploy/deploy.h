/* The files that an engine needs to run a pipeline on several machines. */
#ifndef SC_DEPLOY_DEPLOY_H
#define SC_DEPLOY_DEPLOY_H

#include "runtime/placement.h"

#include <stdio.h>

#define SC_DEPLOY_SECRETS "sidestream-secrets" /* holds cluster.key and NAME.yaml, the pipeline as run */
#define SC_DEPLOY_STAMP "# Written by `sidestream deploy`"
#define SC_IMAGE_USER 65532

typedef struct {
    const sc_placement *placement;
    const char *folder; /* absolute; where the engine's file, the secrets and runs/NAME go */
    size_t nodes;       /* for Slurm */
} sc_deployment;

bool sc_deploy_compose(const sc_deployment *deployment, FILE *out, sc_error *err);
bool sc_deploy_slurm(const sc_deployment *deployment, FILE *out, sc_error *err);

#endif
