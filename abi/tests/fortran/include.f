! Fixed form with mpif.h, and buffers of two types passed to one routine.
      program old
      implicit none
      include 'mpif.h'
      integer rank, ranks, total, key, value, copy, ierror
      integer status(MPI_STATUS_SIZE)
      double precision x, start
      logical found
      call MPI_Init(ierror)
      start = MPI_Wtime()
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
      call MPI_Allreduce(1, total, 1, MPI_INTEGER, MPI_SUM,
     &     MPI_COMM_WORLD, ierror)
      if (total .ne. ranks) stop 1
      x = rank + 0.5d0
      call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_DOUBLE_PRECISION,
     &     MPI_MAX, MPI_COMM_WORLD, ierror)
      if (abs(x - (ranks - 0.5d0)) .gt. 0) stop 2
      call MPI_Sendrecv(rank, 1, MPI_INTEGER, rank, 7, value, 1,
     &     MPI_INTEGER, rank, 7, MPI_COMM_WORLD, status, ierror)
      if (status(MPI_SOURCE) .ne. rank) stop 3
      if (status(MPI_TAG) .ne. 7) stop 4
      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &     ierror)
      call MPI_Attr_put(MPI_COMM_WORLD, key, -5, ierror)
      call MPI_Comm_dup(MPI_COMM_WORLD, copy, ierror)
      call MPI_Attr_get(copy, key, value, found, ierror)
      if (.not. found .or. value .ne. -5) stop 5
      call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, value, found,
     &     ierror)
      if (value .lt. 2**30) stop 6
      if (MPI_Wtime() .le. start) stop 7
      call MPI_Finalize(ierror)
      end
