  abstract interface
    subroutine MPI_@STEM@_copy_attr_function(@OLD@, @STEM@_keyval, extra_state, &
        attribute_val_in, attribute_val_out, flag, ierror)
      import :: @TYPE@
      type(@TYPE@) :: @OLD@
      integer :: @STEM@_keyval, ierror
      integer(8) :: extra_state, attribute_val_in, attribute_val_out
      logical :: flag
    end subroutine
    subroutine MPI_@STEM@_delete_attr_function(@OBJECT@, @STEM@_keyval, attribute_val, extra_state, ierror)
      import :: @TYPE@
      type(@TYPE@) :: @OBJECT@
      integer :: @STEM@_keyval, ierror
      integer(8) :: attribute_val, extra_state
    end subroutine
  end interface
  procedure(MPI_@STEM@_copy_attr_function) :: MPI_@STEM@_NULL_COPY_FN, MPI_@STEM@_DUP_FN
  procedure(MPI_@STEM@_delete_attr_function) :: MPI_@STEM@_NULL_DELETE_FN
