#ifndef SC_ORCHESTRATOR_PROCESS_H
#define SC_ORCHESTRATOR_PROCESS_H

/* Sets up the libraries and limits that every command and stage runs with. main() calls it first. */
void sc_process_prepare(void);

#endif
