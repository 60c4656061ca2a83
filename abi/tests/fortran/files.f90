! Files from Fortran: names, views, requests, handlers and a representation of the program's own.
module negated
    use mpi
    implicit none
contains
    subroutine negate_in(memory, datatype, count, stored, position, state, ierror)
        integer :: memory(*), datatype, count, stored(*), ierror
        integer(MPI_OFFSET_KIND) :: position
        integer(MPI_ADDRESS_KIND) :: state
        memory(position + 1:position + count) = -stored(:count)
        ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, datatype == MPI_INTEGER .and. state == 7)
    end subroutine
    subroutine negate_out(memory, datatype, count, stored, position, state, ierror)
        integer :: memory(*), datatype, count, stored(*), ierror
        integer(MPI_OFFSET_KIND) :: position
        integer(MPI_ADDRESS_KIND) :: state
        stored(:count) = -memory(position + 1:position + count)
        ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, datatype == MPI_INTEGER .and. state == 7)
    end subroutine
    subroutine four(datatype, extent, state, ierror)
        integer :: datatype, ierror
        integer(MPI_ADDRESS_KIND) :: extent, state
        extent = 4
        ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, datatype == MPI_INTEGER .and. state == 7)
    end subroutine
end module

program files
    use negated
    implicit none
    integer :: rank, file, request, etype, filetype, count, e, status(MPI_STATUS_SIZE)
    integer, asynchronous :: values(2)
    integer(MPI_OFFSET_KIND) :: offset
    logical :: is_atomic
    character(MPI_MAX_DATAREP_STRING) :: datarep
    character(40) :: name = 'fortran.dat'

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDONLY, MPI_INFO_NULL, file, e)
    if (e /= MPI_ERR_NO_SUCH_FILE .or. file /= MPI_FILE_NULL) error stop 'a missing file'
    call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL, e)
    call MPI_Register_datarep('negated', negate_in, negate_out, four, 7_MPI_ADDRESS_KIND, e)
    call MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR + MPI_MODE_CREATE, MPI_INFO_NULL, file, e)
    call MPI_File_set_view(file, 8_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL, e)
    call MPI_File_get_view(file, offset, etype, filetype, datarep, e)
    if (offset /= 8 .or. filetype /= MPI_INTEGER .or. datarep /= 'negated') error stop 'the view'
    values = [rank, 5]
    call MPI_File_write_ordered(file, values, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    values = 0
    offset = 2 * rank
    call MPI_File_read_at(file, offset, values, 2, MPI_INTEGER, status, e)
    if (any(values /= [rank, 5])) error stop 'converted values'
    call MPI_File_set_view(file, 8_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'native', MPI_INFO_NULL, e)
    call MPI_File_set_atomicity(file, .true., e)
    call MPI_File_get_atomicity(file, is_atomic, e)
    call MPI_File_iread_at_all(file, offset, values, 2, MPI_INTEGER, request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    if (any(values /= [-rank, -5]) .or. count /= 2 .or. .not. is_atomic) error stop 'stored values'
    call MPI_File_close(file, e)
    if (rank == 0) call MPI_File_delete('fortran.dat', MPI_INFO_NULL, e)
    call MPI_Finalize(e)
end program
