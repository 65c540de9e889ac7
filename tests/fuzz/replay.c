// Hands each file named to a fuzzer, in a build without libFuzzer.
#include <stdio.h>

#include "entry.h"

int main(int argc, char** argv) {
  static uint8_t data[1 << 20];
  for (int i = 1; i < argc; i++) {
    fprintf(stderr, "%s\n", argv[i]);
    FILE* file = fopen(argv[i], "rb");
    if (!file) return 1;
    const size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
  }
  return argc > 1 ? 0 : 1;
}
