! The source of mpi.mod and mpi_f08.mod. It has no code: `gfortran -cpp -fsyntax-only mpi.f90` makes the modules.
module mpi_f08_types
  implicit none
  type, bind(C) :: MPI_Status
    integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR
    integer, private :: internal(5)
  end type
@HANDLES@
  interface
    subroutine MPI_Sizeof(x, size, ierror) bind(C, name="mpi_sizeof_described")
      type(*), intent(in) :: x(..)
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
    end subroutine
    subroutine MPI_F_sync_reg(buf) bind(C, name="mpi_f_sync_reg_")
      type(*), asynchronous, target :: buf(..)
    end subroutine
  end interface
end module

module mpi
  use mpi_f08_types
  implicit none
@DECLARATIONS@
@REMOVED@
  interface
@INTERFACES@
  end interface
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_types
  implicit none
  private :: c_ptr
@F08_DECLARATIONS@
@REMOVED@
  target :: MPI_BUFFER_AUTOMATIC
@CALLBACKS@
  abstract interface
    subroutine MPI_User_function(invec, inoutvec, len, datatype)
      import :: c_ptr, MPI_Datatype
      type(c_ptr), value :: invec, inoutvec
      integer :: len
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Datarep_conversion_function(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import :: c_ptr, MPI_Datatype
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer :: count
      integer(8) :: position, extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_User_function_c(invec, inoutvec, len, datatype)
      import :: c_ptr, MPI_Datatype
      type(c_ptr), value :: invec, inoutvec
      integer(8) :: len
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Datarep_conversion_function_c(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import :: c_ptr, MPI_Datatype
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer(8) :: count
      integer(8) :: position, extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Datarep_extent_function(datatype, extent, extra_state, ierror)
      import :: MPI_Datatype
      type(MPI_Datatype) :: datatype
      integer(8) :: extent, extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_query_function(extra_state, status, ierror)
      import :: MPI_Status
      integer(8) :: extra_state
      type(MPI_Status) :: status
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_free_function(extra_state, ierror)
      integer(8) :: extra_state
      integer :: ierror
    end subroutine
    subroutine MPI_Grequest_cancel_function(extra_state, complete, ierror)
      integer(8) :: extra_state
      logical :: complete
      integer :: ierror
    end subroutine
    subroutine MPIX_Progress_function(extra_state, done, ierror)
      integer(8) :: extra_state
      logical :: done
      integer :: ierror
    end subroutine
  end interface
  procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
  procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C
@GENERICS@
end module
