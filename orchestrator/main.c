#include <stdio.h>

int main(void) {
    puts("sidestream " SC_VERSION);
    return 0;
}
