// Sends from buffers that are mapped afresh each round, as allocators do. A registration cache must hear of that.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(int argc, char** argv) {
  const int size = 1 << 20;
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (char round = 1; round <= 4; ++round) {
    char* data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (rank == 0) {
      memset(data, round, size);
      MPI_Send(data, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(data, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (data[0] != round || data[size - 1] != round) MPI_Abort(MPI_COMM_WORLD, 1);
    munmap(data, size);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printf("rank %d: ok\n", rank);
  return MPI_Finalize();
}
