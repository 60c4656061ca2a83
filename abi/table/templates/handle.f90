  type, bind(C) :: @TYPE@
    integer :: MPI_VAL
  end type
  private :: @TYPE@_eq, @TYPE@_ne
  interface operator(==)
    elemental logical function @TYPE@_eq(left, right)
      import :: @TYPE@
      type(@TYPE@), intent(in) :: left, right
    end function
  end interface
  interface operator(/=)
    elemental logical function @TYPE@_ne(left, right)
      import :: @TYPE@
      type(@TYPE@), intent(in) :: left, right
    end function
  end interface
