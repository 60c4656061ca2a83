//! Requests as futures: rank 0 collects the others' reports in a `select!`, beside a timer.
//!
//! `cargo build -p headway-mpi --example select && mpiexec -n 4 target/debug/examples/select`

use std::time::Duration;

use headway_mpi::{Any, Communicator, Result};

const REPORT: u32 = 1;

fn main() -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().expect("a runtime");
    headway_mpi::run(|mpi| match mpi.world().rank() {
        0 => runtime.block_on(collect(mpi.world())),
        _ => runtime.block_on(report(mpi.world())),
    })
}

async fn report(world: &Communicator) -> Result {
    tokio::time::sleep(Duration::from_millis(40) * world.rank() as u32).await;
    world.start_send(vec![world.rank().pow(2)], 0, REPORT)?.await?;
    Ok(())
}

async fn collect(world: &Communicator) -> Result {
    let mut ticks = tokio::time::interval(Duration::from_millis(100));
    for missing in (1..world.size()).rev() {
        let mut receiving = world.start_receive(vec![0usize], Any, REPORT)?;
        let (report, status) = loop {
            tokio::select! {
                // By reference, so that a tick does not drop the receive.
                received = &mut receiving => break received?,
                _ = ticks.tick() => println!("waiting for {missing} more"),
            }
        };
        println!("rank {} reports {}", status.source(), report[0]);
    }
    Ok(())
}
