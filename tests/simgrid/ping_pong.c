// Prints the round trip in microseconds between ranks 0 and 1, for each size in its arguments.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRounds = 4 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 1; i < argc && rank < 2; ++i) {
    const int size = (int)strtol(argv[i], NULL, 10);
    char* message = calloc((size_t)size + 1, 1);
    const double start = MPI_Wtime();
    for (int turn = 0; turn < 2 * kRounds; ++turn) {
      if (turn % 2 == rank) {
        MPI_Send(message, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
      } else {
        MPI_Recv(message, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
    }
    if (rank == 0) printf("%d %.4f\n", size, (MPI_Wtime() - start) * 1e6 / kRounds);
    free(message);
  }
  MPI_Finalize();
  return 0;
}
