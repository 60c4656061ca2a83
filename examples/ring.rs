//! Passes a token round all ranks, each of which adds its rank.
//!
//! `cargo build -p headway-mpi --example ring && mpiexec -n 4 target/debug/examples/ring`

fn main() -> headway_mpi::Result {
    headway_mpi::run(|mpi| {
        let world = mpi.world();
        let (rank, size) = (world.rank(), world.size());
        let (previous, next) = ((rank + size - 1) % size, (rank + 1) % size);
        let mut token = 0usize;
        if rank == 0 {
            world.exchange_in_place(&mut token, (next, 0), (previous, 0))?;
            println!("the token passed {size} ranks, which add up to {token}");
        } else {
            world.receive(&mut token, previous, 0)?;
            world.send(&(token + rank), next, 0)?;
        }
        Ok(())
    })
}
