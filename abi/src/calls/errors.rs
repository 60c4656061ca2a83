//! Error handlers, classes, codes and strings.

use crate::error::codes;
use crate::objects::errhandler::{Action, Handler};
use crate::prelude::*;

pub fn mpi_comm_create_errhandler(function: Callback, errhandler: Out<ErrhandlerHandle>) -> Result {
    errhandler.set(ErrhandlerHandle::create(function.required()?)?);
    Ok(())
}

pub fn mpi_comm_set_errhandler(comm: CommHandle, errhandler: ErrhandlerHandle) -> Result {
    comm.set_handler(Handler::hold(errhandler)?)
}

pub fn mpi_comm_get_errhandler(comm: CommHandle, errhandler: Out<ErrhandlerHandle>) -> Result {
    errhandler.set(comm.handler()?.hand_out()?);
    Ok(())
}

pub fn mpi_comm_call_errhandler(comm: CommHandle, code: c_int) -> Result {
    call(&comm.get()?.handler(), comm.0, code)
}

pub fn mpi_win_create_errhandler(function: Callback, errhandler: Out<ErrhandlerHandle>) -> Result {
    mpi_comm_create_errhandler(function, errhandler)
}

pub fn mpi_win_set_errhandler(win: WinHandle, errhandler: ErrhandlerHandle) -> Result {
    *win.get()?.handler() = Handler::hold(errhandler)?;
    Ok(())
}

pub fn mpi_win_get_errhandler(win: WinHandle, errhandler: Out<ErrhandlerHandle>) -> Result {
    errhandler.set(win.get()?.handler().hand_out()?);
    Ok(())
}

pub fn mpi_win_call_errhandler(win: WinHandle, code: c_int) -> Result {
    let handler = win.get()?.handler().clone();
    call(&handler, win.0, code)
}

pub fn mpi_file_create_errhandler(function: Callback, errhandler: Out<ErrhandlerHandle>) -> Result {
    mpi_comm_create_errhandler(function, errhandler)
}

pub fn mpi_file_set_errhandler(file: FileHandle, errhandler: ErrhandlerHandle) -> Result {
    let new = Handler::hold(errhandler)?;
    file.with_handler(|handler| *handler = new)
}

pub fn mpi_file_get_errhandler(file: FileHandle, errhandler: Out<ErrhandlerHandle>) -> Result {
    errhandler.set(file.with_handler(|handler| handler.hand_out())??);
    Ok(())
}

pub fn mpi_file_call_errhandler(file: FileHandle, code: c_int) -> Result {
    call(&file.with_handler(|handler| handler.clone())?, file.0, code)
}

pub fn mpi_session_create_errhandler(function: Callback, errhandler: Out<ErrhandlerHandle>) -> Result {
    mpi_comm_create_errhandler(function, errhandler)
}

pub fn mpi_session_set_errhandler(session: SessionHandle, errhandler: ErrhandlerHandle) -> Result {
    *session.get()?.handler() = Handler::hold(errhandler)?;
    Ok(())
}

pub fn mpi_session_get_errhandler(session: SessionHandle, errhandler: Out<ErrhandlerHandle>) -> Result {
    errhandler.set(session.get()?.handler().hand_out()?);
    Ok(())
}

pub fn mpi_session_call_errhandler(session: SessionHandle, code: c_int) -> Result {
    let handler = session.get()?.handler().clone();
    call(&handler, session.0, code)
}

fn call(handler: &Handler, object: usize, code: c_int) -> Result {
    match handler.action() {
        Action::Return => {}
        Action::Call(callback) => _ = callback.handle_error(object, code),
        Action::Abort => return Err(fail!(code, "the program raised this error itself")),
    }
    Ok(())
}

pub fn mpi_errhandler_free(errhandler: Out<ErrhandlerHandle>) -> Result {
    errhandler.get().free()?;
    errhandler.set(MPI_ERRHANDLER_NULL);
    Ok(())
}

pub fn mpi_error_class(code: c_int, class: Out<c_int>) -> Result {
    class.set(codes::class(code)?);
    Ok(())
}

pub fn mpi_error_string(code: c_int, string: TextOut, len: Out<c_int>) -> Result {
    len.set(string.set(&codes::string(code)?, MPI_MAX_ERROR_STRING)?);
    Ok(())
}

pub fn mpi_add_error_class(class: Out<c_int>) -> Result {
    require_room(0, "add an error class")?;
    class.set(codes::add(None)?);
    Ok(())
}

pub fn mpi_add_error_code(class: c_int, code: Out<c_int>) -> Result {
    require_room(0, "add an error code")?;
    code.set(codes::add(Some(class))?);
    Ok(())
}

pub fn mpi_add_error_string(code: c_int, string: Text) -> Result {
    let string = string.get()?;
    if string.len() > MPI_MAX_ERROR_STRING as usize {
        return Err(fail!(MPI_ERR_ARG, "an error string holds at most {MPI_MAX_ERROR_STRING} bytes"));
    }
    require_room(0, "keep the string")?;
    codes::replace_string(code, Some(string.into_owned())).map(drop)
}

pub fn mpi_remove_error_class(class: c_int) -> Result {
    codes::remove(class, true)
}

pub fn mpi_remove_error_code(code: c_int) -> Result {
    codes::remove(code, false)
}

pub fn mpi_remove_error_string(code: c_int) -> Result {
    let old = codes::replace_string(code, None)?;
    old.map(drop).ok_or_else(|| fail!(MPI_ERR_ARG, "the error code {code} has no string"))
}
