#include "pack/program.h"

int main(int argc, char** argv) { return weftlt::pack::runProgram({argv + 1, argv + argc}); }
