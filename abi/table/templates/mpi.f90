! The source of mpi.mod. It has no code: `gfortran -cpp -fsyntax-only mpi.f90` makes the module.
module mpi
  implicit none
@DECLARATIONS@
@REMOVED@
  interface
    subroutine MPI_Sizeof(x, size, ierror) bind(C, name="mpi_sizeof_described")
      use, intrinsic :: iso_c_binding, only: c_int
      type(*), intent(in) :: x(..)
      integer(c_int) :: size, ierror
    end subroutine
    subroutine MPI_F_sync_reg(buf)
      !GCC$ attributes no_arg_check :: buf
      type(*) :: buf(*)
    end subroutine
@INTERFACES@
  end interface
end module
