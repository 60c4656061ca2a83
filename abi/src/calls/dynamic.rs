//! Ports, connections, spawns and published names. Each body serves a call and its nonblocking twin.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use headway_mpi::{Communicator, Error, ErrorClass, Program};
use headway_mpi_internal::raw::{Status, Stop, Work};

use crate::args::mpich::ANY_CODE;
use crate::objects::comm::{self, CommObject, Promise};
use crate::prelude::*;
use crate::process;

/// A result's place, which the program leaves alone until the operation is complete.
struct Later<T>(T);

// SAFETY: only the operation uses the place, and its completion orders that before the program's next use.
unsafe impl<T> Send for Later<T> {}

impl<T> Later<T> {
    fn place(self) -> T {
        self.0
    }
}

/// Waits for `work`, or hands out its request. Its errors belong to `comm`.
fn run<T: Send + 'static>(work: Work<T>, comm: Option<&CommObject>, form: Form) -> Result {
    let id = work.launch(comm.map_or(Status::NONE, |comm| comm.context().id()))?;
    match form {
        Form::Nonblocking(request) => request.set(id.into()),
        _ => drop(process::engine()?.wait(id)?.into_result()?),
    }
    Ok(())
}

/// Runs the work that `begin` makes of `comm`, and gives `new` the handle of the communicator, if it makes one.
fn found<T: Into<Option<Communicator>> + Send + 'static>(
    comm: CommHandle,
    new: Out<CommHandle>,
    form: Form,
    begin: impl FnOnce(&CommObject) -> Result<Work<T>>,
) -> Result {
    new.set(MPI_COMM_NULL);
    let parent = comm.share()?;
    let (promise, new) = (Promise::new(&parent)?, Later(ArrayOut::of(new.as_ptr())));
    let work = begin(&parent)?.map(move |made| {
        if let Some(communicator) = made?.into() {
            new.place().slice(1).into_iter().for_each(|new| new[0] = promise.handle);
            promise.keep(communicator);
        }
        Ok(())
    });
    run(work, Some(&parent), form)
}

/// An error in the root's arguments, as one that all ranks can be given.
fn shared(failure: Failure) -> Error {
    let class = [ErrorClass::Info, ErrorClass::InfoValue, ErrorClass::Port];
    let class = class.into_iter().find(|&class| class as c_int == failure.number());
    Error::new(class.unwrap_or(ErrorClass::Argument), failure.cause())
}

fn timeout(info: InfoHandle) -> Result<Option<Duration>> {
    Ok(info.get()?.timeout()?)
}

fn port_and_timeout(port: Text, info: InfoHandle) -> Result<(String, Option<Duration>)> {
    if port.is_null() {
        return Err(fail!(MPI_ERR_PORT, "the root's port name is a null pointer"));
    }
    Ok((port.get()?.into_owned(), timeout(info)?))
}

pub fn mpi_open_port(abi: Abi, info: InfoHandle, port: TextOut, form: Form) -> Result {
    let mpi = process::mpi()?;
    timeout(info)?;
    port.set("", MPI_MAX_PORT_NAME)?;
    run(writing(abi, Work::done(mpi.engine(), mpi.open_port()), port), None, form)
}

/// The same work, which also writes its port name.
fn writing(abi: Abi, work: Work<String>, port: TextOut) -> Work<()> {
    let port = Later(port);
    work.map(move |name| {
        let (name, room) = (name?, abi.port_room());
        if name.len() >= room as usize {
            let cure = "set HEADWAY_INTERFACE where the port is opened, so that it lists fewer addresses";
            return Err(
                shared(fail!(MPI_ERR_PORT, "the port's name does not fit {room} bytes; {cure}")).into()
            );
        }
        Ok(port.place().set(&name, room).map(drop).map_err(shared)?)
    })
}

pub fn mpi_close_port(port: Text, form: Form) -> Result {
    let mpi = process::mpi()?;
    run(Work::done(mpi.engine(), mpi.close_port(&port.get()?)), None, form)
}

pub fn mpi_comm_accept(
    port: Text,
    info: InfoHandle,
    root: c_int,
    comm: CommHandle,
    new: Out<CommHandle>,
    form: Form,
) -> Result {
    found(comm, new, form, |comm| {
        Ok(comm.accepting(root as usize, || port_and_timeout(port, info).map_err(shared))?)
    })
}

pub fn mpi_comm_connect(
    port: Text,
    info: InfoHandle,
    root: c_int,
    comm: CommHandle,
    new: Out<CommHandle>,
    form: Form,
) -> Result {
    found(comm, new, form, |comm| {
        Ok(comm.connecting(root as usize, || port_and_timeout(port, info).map_err(shared))?)
    })
}

pub fn mpi_comm_join(fd: c_int, new: Out<CommHandle>, form: Form) -> Result {
    new.set(MPI_COMM_NULL);
    if fd < 0 {
        return Err(fail!(MPI_ERR_ARG, "{fd} is not a socket"));
    }
    // SAFETY: the caller of the export vouches that it stays open during the call, which only duplicates it.
    let work = process::mpi()?.joining(unsafe { BorrowedFd::borrow_raw(fd) });
    // The call has no communicator, so it has the error handler of such calls.
    let (owner, _) = comm::handler_for(MPI_COMM_NULL);
    found(if owner == MPI_COMM_NULL { MPI_COMM_SELF } else { owner }, new, form, |_| Ok(work))
}

pub fn mpi_comm_disconnect(comm: Out<CommHandle>, form: Form) -> Result {
    let communicator = Communicator::clone(comm.get().get()?);
    super::communicators::mpi_comm_free(comm)?;
    run(communicator.disconnecting(), None, form)
}

pub fn mpi_comm_get_parent(parent: Out<CommHandle>) -> Result {
    parent
        .set(process::mpi()?.parent().map_or(MPI_COMM_NULL, |parent| comm::owner_of(parent.context().id())));
    Ok(())
}

fn program(command: Text, argv: Array<Text>, ranks: c_int, info: InfoHandle) -> Result<Program> {
    let ranks = ranks.try_into().map_err(|_| fail!(MPI_ERR_ARG, "maxprocs is {ranks}, which is negative"))?;
    let (mut program, info) = (Program::new(command.os_str()?, ranks), info.get()?);
    for index in (0..).take_while(|_| !argv.as_ptr().is_null()) {
        match argv.slice(index + 1)?[index] {
            end if end.is_null() => break,
            argument => program = program.arguments([argument.os_str()?]),
        }
    }
    program = info.hint("wdir").into_iter().fold(program, Program::directory);
    Ok(info.hint("path").into_iter().fold(program, Program::search))
}

/// Spawns what `arguments` gives at the root.
fn spawn(
    abi: Abi,
    arguments: impl FnOnce() -> Result<(Vec<Program>, Option<Duration>)>,
    root: c_int,
    comm: CommHandle,
    new: Out<CommHandle>,
    codes: ArrayOut<c_int>,
    form: Form,
) -> Result {
    let (processes, codes) = (Arc::new(AtomicUsize::new(0)), Later(codes));
    let told = processes.clone();
    found(comm, new, form, |comm| {
        let told = move |count| told.store(count, Ordering::Relaxed);
        Ok(comm.spawning(root as usize, || arguments().map_err(shared), told)?.map(move |outcome| {
            let codes = codes.place();
            if !codes.as_ptr().is_null() && !matches!(outcome, Err(Stop::Cancelled)) {
                let code = if outcome.is_ok() { MPI_SUCCESS } else { abi.give(ANY_CODE, MPI_ERR_SPAWN) };
                codes.slice(processes.load(Ordering::Relaxed)).map_err(shared)?.fill(code);
            }
            outcome
        }))
    })
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn mpi_comm_spawn(
    abi: Abi,
    command: Text,
    argv: Array<Text>,
    ranks: c_int,
    info: InfoHandle,
    root: c_int,
    comm: CommHandle,
    new: Out<CommHandle>,
    codes: ArrayOut<c_int>,
    form: Form,
) -> Result {
    spawn(
        abi,
        || Ok((vec![program(command, argv, ranks, info)?], timeout(info)?)),
        root,
        comm,
        new,
        codes,
        form,
    )
}

#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn mpi_comm_spawn_multiple(
    abi: Abi,
    count: c_int,
    commands: Array<Text>,
    argvs: Array<Array<Text>>,
    ranks: Array<c_int>,
    infos: Array<InfoHandle>,
    root: c_int,
    comm: CommHandle,
    new: Out<CommHandle>,
    codes: ArrayOut<c_int>,
    form: Form,
) -> Result {
    let arguments = || {
        let count = count.count()?;
        let (commands, ranks, infos) = (commands.slice(count)?, ranks.slice(count)?, infos.slice(count)?);
        let argvs = if argvs.as_ptr().is_null() { &[] } else { argvs.slice(count)? };
        let argv = |at: usize| argvs.get(at).copied().unwrap_or(Array::of(std::ptr::null()));
        let programs = (0..count).map(|at| program(commands[at], argv(at), ranks[at], infos[at]));
        let timeouts = infos.iter().map(|&info| timeout(info)).collect::<Result<Vec<_>>>()?;
        Ok((programs.collect::<Result<_>>()?, timeouts.into_iter().flatten().min()))
    };
    spawn(abi, arguments, root, comm, new, codes, form)
}

pub fn mpi_publish_name(service: Text, info: InfoHandle, port: Text, form: Form) -> Result {
    run(process::mpi()?.publishing(&service.get()?, &port.get()?, timeout(info)?), None, form)
}

pub fn mpi_lookup_name(abi: Abi, service: Text, info: InfoHandle, port: TextOut, form: Form) -> Result {
    port.set("", MPI_MAX_PORT_NAME)?;
    run(writing(abi, process::mpi()?.looking_up(&service.get()?, timeout(info)?), port), None, form)
}

pub fn mpi_unpublish_name(service: Text, info: InfoHandle, port: Text, form: Form) -> Result {
    run(process::mpi()?.unpublishing(&service.get()?, &port.get()?, timeout(info)?), None, form)
}
