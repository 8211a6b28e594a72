/* Files for other programs, made from the same tables as --help and the checks of a pipeline. */
#ifndef SC_GENERATE_GENERATE_H
#define SC_GENERATE_GENERATE_H

/* Each writes to stdout. */
void sc_generate_man(void);
void sc_generate_bash(void);
void sc_generate_zsh(void);
void sc_generate_fish(void);
void sc_generate_schema(void);

#endif
