// Prints how long MPI_Allreduce takes over all ranks, for a few sizes.
#include <mpi.h>
#include <stdio.h>

enum { kMostValues = 8192 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  static double ones[kMostValues];
  static double sums[kMostValues];
  for (int i = 0; i < kMostValues; ++i) ones[i] = 1;

  const int counts[] = {1, 512, kMostValues};
  for (size_t i = 0; i < sizeof counts / sizeof *counts; ++i) {
    // A barrier would let the ranks go at different times, and an allreduce does not.
    MPI_Allreduce(ones, sums, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    MPI_Allreduce(ones, sums, counts[i], MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    const double us = (MPI_Wtime() - start) * 1e6;
    if ((int)sums[counts[i] - 1] != ranks) MPI_Abort(MPI_COMM_WORLD, 1);
    if (rank == 0) printf("%6zu bytes %8.1f us\n", (size_t)counts[i] * sizeof(double), us);
  }
  MPI_Finalize();
  return 0;
}
