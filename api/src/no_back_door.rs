//! A program cannot reach the engine, or what else only the C interface may use.

/// A test for each line, in the same function. The first line compiles, so the others fail by their own fault.
macro_rules! lines {
    ($($name:ident $kind:literal $line:literal)*) => {$(
        #[doc = concat!(
            "```", $kind, "\nuse headway_mpi::{collective::*, datatype::*, op::*, *};\n",
            "fn program(mpi: &Mpi, world: &Communicator, data: &impl Data) {", $line, ";}\n```"
        )]
        struct $name;
    )*};
}

lines! {
    Sending "no_run" "world.send(data, 0, 0)"
    Raw "compile_fail" "use headway_mpi::raw"
    Kernel "compile_fail" "use headway_mpi::op::Kernel"
    Schedules "compile_fail" "use headway_mpi::collective::raw"
    EngineOfMpi "compile_fail" "mpi.engine()"
    EngineOfWorld "compile_fail" "world.engine()"
    Context "compile_fail" "world.context()"
    Team "compile_fail" "world.team()"
    Work "compile_fail" "world.clone().disconnecting()"
    Label "compile_fail" "Datatype::UINT8_T.label()"
    Buffer "compile_fail" "data.buffer()"
}
