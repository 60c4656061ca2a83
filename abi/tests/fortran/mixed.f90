! With mixed.c: attributes that cross between the languages, and a profiling tool's view of both modules.
subroutine negate(comm, key, state, value, copy, keep, code)
  integer :: comm, key, state, value, copy, code
  logical :: keep
  copy = -value
  keep = .true.
  code = 0
end subroutine

subroutine send_in_f08()
  use mpi_f08
  implicit none
  integer :: rank
  call MPI_Comm_rank(MPI_COMM_SELF, rank)
  call MPI_Send(300, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF)
  call PMPI_Send(4000, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF)
end subroutine

program mixed
  use mpi
  implicit none
  external :: negate
  integer :: e, keys(3), copy, request, narrow, seen
  integer(8) :: wide, address
  logical :: flag
  call MPI_Init(e)
  call MPI_Keyval_create(negate, MPI_NULL_DELETE_FN, keys(1), 0, e)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(2), 0_8, e)
  call make_key(keys(3))
  call MPI_Attr_put(MPI_COMM_SELF, keys(1), 7, e)
  call set_address(keys(2), address)
  call MPI_Comm_set_attr(MPI_COMM_SELF, keys(3), 2_8**40, e)
  call MPI_Comm_dup(MPI_COMM_SELF, copy, e)
  call read_in_c(copy, keys)
  call MPI_Comm_get_attr(copy, keys(1), wide, flag, e)
  if (wide /= -7) error stop 'a default integer is widened with its sign'
  call MPI_Comm_get_attr(copy, keys(2), wide, flag, e)
  call MPI_Attr_get(copy, keys(2), narrow, flag, e)
  if (wide /= address .or. narrow /= transfer(address, narrow)) error stop 'an address from C'
  call MPI_Comm_get_attr(copy, keys(3), wide, flag, e)
  if (wide /= 2_8**40) error stop 'an integer that C has copied'

  call MPI_Send(1, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, e)
  call MPI_Isend(20, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  call PMPI_Isend(4000, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  call send_in_f08()
  call tool_total(seen)
  if (seen /= 50321) error stop 'what the tool saw'
  call MPI_Comm_free(copy, e)
  call MPI_Finalize(e)
end program
