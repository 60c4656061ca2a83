! A session from mpi_f08, with no MPI_Init: its names, its handler, and array sections through a file.
module handled
    use mpi_f08
    implicit none
    integer :: last_class = MPI_SUCCESS
contains
    subroutine note(session, code)
        type(MPI_Session) :: session
        integer :: code
        if (session /= MPI_SESSION_NULL) call MPI_Error_class(code, last_class)
    end subroutine
end module

program sessions
    use handled
    implicit none
    type(MPI_Session) :: session
    type(MPI_Errhandler) :: handler
    type(MPI_Group) :: group
    type(MPI_Comm) :: comm
    type(MPI_File) :: file
    type(MPI_Request) :: request
    integer, asynchronous :: grid(4, 6), back(12)
    integer :: rank, size, room, e, i
    character(MPI_MAX_PSET_NAME_LEN) :: name

    call MPI_Session_create_errhandler(note, handler)
    call MPI_Session_init(MPI_INFO_NULL, handler, session)
    call MPI_Group_from_session_pset(session, 'mpi://MOON', group, e)
    if (e /= MPI_ERR_ARG .or. last_class /= e) error stop 'the handler'
    room = 0
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, room, name)
    if (room /= len('mpi://WORLD')) error stop 'the length'
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, room, name)
    call MPI_Group_from_session_pset(session, name, group)
    call MPI_Comm_create_from_group(group, 'sections', MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, comm)
    call MPI_Comm_rank(comm, rank)
    call MPI_Comm_size(comm, size)

    call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
    call get_command_argument(0, name)
    call MPI_File_open(comm, trim(name)//'.dat', MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, &
                       MPI_INFO_NULL, file)
    grid = reshape([(100*rank + i, i=1, 24)], shape(grid))
    call MPI_File_iwrite_at_all(file, 24_MPI_OFFSET_KIND*rank, grid(2, :), 6, MPI_INTEGER, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    back = -1
    call MPI_File_read_at_all_begin(file, 24_MPI_OFFSET_KIND*mod(rank + 1, size), back(12:1:-2), 6, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, back(12:1:-2), MPI_STATUS_IGNORE)
    if (any(back(12:1:-2) /= [(100*mod(rank + 1, size) + i, i=2, 24, 4)]) .or. any(back(1:11:2) /= -1)) error stop 'the file'
    call MPI_File_close(file)
    call MPI_Session_finalize(session)
end program
