! Headway's declarations for Fortran. Generated from abi/table.
      integer, parameter :: MPI_ADDRESS_KIND=8, MPI_OFFSET_KIND=8
      integer, parameter :: MPI_COUNT_KIND=8, MPI_INTEGER_KIND=4
      integer, parameter :: MPI_STATUS_SIZE=8
      integer, parameter :: MPI_SOURCE=1, MPI_TAG=2, MPI_ERROR=3
      integer(8), parameter :: MPI_DISPLACEMENT_CURRENT=-1
      logical, parameter :: MPI_SUBARRAYS_SUPPORTED=@IN_MODULE@
      logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING=@IN_MODULE@
@CONSTANTS@
@BINDING@
! The library knows these by their addresses.
      integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      integer MPI_ERRCODES_IGNORE(1)
      integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      character(4) MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1,1)
      common /mpi_sentinels/ MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
      common /mpi_sentinels/ MPI_BOTTOM, MPI_IN_PLACE
      common /mpi_sentinels/ MPI_BUFFER_AUTOMATIC, MPI_ERRCODES_IGNORE
      common /mpi_sentinels/ MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY
      common /mpi_sentinels/ MPI_ARGV_NULL, MPI_ARGVS_NULL
