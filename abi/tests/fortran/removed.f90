! The names that MPI 3.0 removed, whose addresses are default integers.
program removed
  use mpi
  implicit none
  integer :: e, matrix(3, 2), row(2), places(2), rows(2), ended, way, lower, upper, extent, wide
  call MPI_Init(e)
  matrix = reshape([1, 2, 3, 4, 5, 6], shape(matrix))
  call MPI_Address(matrix(1, 1), places(1), e)
  call MPI_Address(matrix(1, 2), places(2), e)
  call MPI_Type_hvector(2, 1, places(2) - places(1), MPI_INTEGER, rows(1), e)
  call MPI_Type_hindexed(2, [1, 1], places - places(1), MPI_INTEGER, rows(2), e)
  do way = 1, 2
    call MPI_Type_struct(3, [1, 1, 1], [-4, 4, 8], [MPI_LB, rows(way), MPI_UB], ended, e)
    call MPI_Type_commit(ended, e)
    call MPI_Type_lb(ended, lower, e)
    call MPI_Type_ub(ended, upper, e)
    call MPI_Type_extent(ended, extent, e)
    if (any([lower, upper, extent] /= [-4, 8, 12])) error stop 'the bounds'
    row = 0
    call MPI_Gather(matrix, 1, ended, row, 2, MPI_INTEGER, 0, MPI_COMM_SELF, e)
    if (any(row /= [2, 5])) error stop 'the row'
  end do
  call MPI_Type_contiguous(2**30, MPI_INTEGER, wide, e)
  call MPI_Type_extent(wide, extent, e)
  if (extent /= MPI_UNDEFINED) error stop 'an extent that does not fit'
  call MPI_Finalize(e)
end program
