  abstract interface
    subroutine MPI_@STEM@_errhandler_function(@OBJECT@, error_code)
      import :: @TYPE@
      type(@TYPE@) :: @OBJECT@
      integer :: error_code
    end subroutine
  end interface
