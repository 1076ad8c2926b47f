// Sums integers across MPI's ranks, and checks every element of every sum. Rank 0 prints the median time of a round.
//
// usage: allreduce BYTES ROUNDS [STOP_FILE]
// With STOP_FILE it first runs until that file exists, which leaves time to give the fabric a fault.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int rank;
static int ranks;

static int compare_times(const void* one, const void* other) {
  const double difference = *(const double*)one - *(const double*)other;
  return (difference > 0) - (difference < 0);
}

// Returns the seconds that it took.
static double reduce(int* own, int* sums, int count, int round) {
  for (int index = 0; index < count; ++index) own[index] = index + round + rank;
  const double start = MPI_Wtime();
  MPI_Allreduce(own, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const double seconds = MPI_Wtime() - start;
  for (int index = 0; index < count; ++index) {
    if (sums[index] == ranks * (index + round) + ranks * (ranks - 1) / 2) continue;
    printf("rank %d: a wrong sum at %d in round %d\n", rank, index, round);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return seconds;
}

int main(int argc, char** argv) {
  if (argc < 3 || atoi(argv[1]) < (int)sizeof(int) || atoi(argv[2]) < 1) {
    fprintf(stderr, "usage: %s BYTES ROUNDS [STOP_FILE]\n", argv[0]);
    return 2;
  }
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int count = atoi(argv[1]) / (int)sizeof(int);
  const int rounds = atoi(argv[2]);
  int* const own = calloc(count, sizeof(int));
  int* const sums = calloc(count, sizeof(int));
  double* const seconds = calloc(rounds, sizeof(double));

  int round = 0;
  for (int waits = argc > 3; waits; ++round) {
    reduce(own, sums, count, round);
    waits = access(argv[3], F_OK) != 0;
    MPI_Bcast(&waits, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  for (int timed = 0; timed < rounds; ++timed) seconds[timed] = reduce(own, sums, count, round + timed);
  qsort(seconds, rounds, sizeof(double), compare_times);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("right sums on %d ranks; median %.1f us\n", ranks, 1e6 * seconds[rounds / 2]);
  return MPI_Finalize();
}
