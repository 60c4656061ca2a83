! Windows from Fortran: addresses, attributes by value, logicals and callbacks.
program windows
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  integer :: rank, ranks, next, win, handler, ierror, old
  integer, volatile :: mine(4)
  integer, pointer :: shared(:)
  integer(MPI_ADDRESS_KIND) :: bytes = 16, zero = 0, value, address
  integer :: handled
  common /errors/ handled
  type(c_ptr) :: base
  logical :: found
  external :: handle

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  next = mod(rank + 1, ranks)

  mine = 0
  call MPI_Win_create(mine, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
  call MPI_Get_address(mine, address, ierror)
  call attribute_is(MPI_WIN_BASE, address)
  call attribute_is(MPI_WIN_SIZE, bytes)
  call attribute_is(MPI_WIN_DISP_UNIT, zero + 4)
  call attribute_is(MPI_WIN_CREATE_FLAVOR, zero + MPI_WIN_FLAVOR_CREATE)
  call attribute_is(MPI_WIN_MODEL, zero + MPI_WIN_UNIFIED)
  call MPI_Win_fence(0, win, ierror)
  call MPI_Put(next, 1, MPI_INTEGER, next, zero + 3, 1, MPI_INTEGER, win, ierror)
  call MPI_Accumulate(ranks, 1, MPI_INTEGER, next, zero, 1, MPI_INTEGER, MPI_SUM, win, ierror)
  call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, ierror)
  if (any(mine /= [ranks, 0, 0, rank])) error stop 'put and accumulate'

  handled = 0
  call MPI_Win_create_errhandler(handle, handler, ierror)
  call MPI_Win_set_errhandler(win, handler, ierror)
  call MPI_Win_unlock(next, win, ierror)
  if (ierror /= MPI_ERR_RMA_SYNC .or. handled /= win) error stop 'the error handler'
  call MPI_Win_free(win, ierror)

  call MPI_Win_allocate_shared(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, ierror)
  call c_f_pointer(base, shared, [4])
  shared = rank
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
  call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win, ierror)
  call MPI_Compare_and_swap(-1, next, old, MPI_INTEGER, next, zero + 1, win, ierror)
  call MPI_Win_unlock(next, win, ierror)
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
  call MPI_F_sync_reg(shared)
  if (old /= next .or. shared(2) /= -1) error stop 'compare and swap'
  call MPI_Win_free(win, ierror)
  if (win /= MPI_WIN_NULL) error stop 'free'
  call MPI_Finalize(ierror)

contains
  subroutine attribute_is(key, wanted)
    integer, intent(in) :: key
    integer(MPI_ADDRESS_KIND), intent(in) :: wanted
    call MPI_Win_get_attr(win, key, value, found, ierror)
    if (.not. found .or. value /= wanted) error stop 'a predefined attribute'
  end subroutine
end program

subroutine handle(win, code)
  implicit none
  integer :: win, code, handled
  common /errors/ handled
  if (code /= 0) handled = win
end subroutine
