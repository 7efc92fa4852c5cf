// The least that a process can take to start, print and end.
#include <stdio.h>

int main(void) { puts("hello"); }
