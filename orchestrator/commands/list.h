/* Every command, in the order of --help. SC_COMMAND(name) stands for `const sc_command sc_command_name`. */
