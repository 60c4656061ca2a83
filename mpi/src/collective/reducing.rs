//! The safe API's reductions.

use super::describe::{contribution, ends, in_place, reduction};
use crate::algorithms::{Address, Allreduce, Reduce, ReduceScatter, Root, Scan, Vectors};
use crate::datatype::{Data, DataMut, Element};
use crate::error::{Result, error};
use crate::op::Op;

collectives! {
    /// Combines every rank's `send`, element by element, in the root's `receive`. Other ranks'
    /// `receive` is not used, and may be empty.
    #[is(Reduce)]
    fn reduce(
        communicator,
        send: &'a (impl Data + ?Sized),
        receive: &'a mut (impl DataMut + ?Sized),
        op: &Op,
        root: impl Into<Root>,
    ) {
        let root = communicator.team().root(root.into())?;
        let (math, vectors) = match root {
            Root::Here if communicator.is_inter() => in_place(receive, op)?,
            Root::Here => reduction(send, receive, op)?,
            _ => contribution(send, op)?,
        };
        Reduce { math, vectors, root }
    }

    /// As [`reduce`](Self::reduce), with the result replacing the root's `data`.
    #[is(Reduce)]
    fn reduce_in_place(communicator, data: &'a mut (impl DataMut + ?Sized), op: &Op, root: impl Into<Root>) {
        let (math, vectors) = in_place(data, op)?;
        Reduce { math, vectors, root: communicator.team().root(root.into())? }
    }

    /// Combines every rank's `send`, element by element, in every rank's `receive`. All ranks get the
    /// same bits, and so does every run with the ranks on the same hosts.
    ///
    /// ```
    /// use headway_mpi::op::Op;
    ///
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let mut ranks = 0;
    /// world.allreduce(&1, &mut ranks, &Op::SUM)?;
    /// assert_eq!(ranks as usize, world.size());
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[is(Allreduce)]
    fn allreduce(_communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized), op: &Op) {
        let (math, vectors) = reduction(send, receive, op)?;
        Allreduce { math, vectors }
    }

    /// As [`allreduce`](Self::allreduce), with the result replacing `data`.
    #[is(Allreduce)]
    fn allreduce_in_place(communicator, data: &'a mut (impl DataMut + ?Sized), op: &Op) {
        communicator.team().require_one_group("an allreduce in place")?;
        let (math, vectors) = in_place(data, op)?;
        Allreduce { math, vectors }
    }

    /// Combines every rank's `send`, and cuts the result into equal blocks, one for each rank's `receive`.
    #[is(ReduceScatterBlock)]
    fn reduce_scatter<T>(communicator, send: &'a [T], receive: &'a mut [T], op: &Op) {
        if receive.len().checked_mul(communicator.size()) != Some(send.len()) {
            let (all, ranks, each) = (send.len(), communicator.size(), receive.len());
            return Err(error!(Count, "{all} elements do not give {ranks} ranks {each} each"));
        }
        scattering(send, receive, op, None)?
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with `counts[rank]` elements for each rank.
    #[is(ReduceScatter)]
    fn reduce_scatter_varying<T>(communicator, send: &'a [T], counts: &[usize], receive: &'a mut [T], op: &Op) {
        let ends = ends(counts, communicator.size(), send.len())?;
        let count = counts[communicator.rank()];
        if count != receive.len() {
            return Err(error!(Count, "this rank gets {count} elements, but has room for {}", receive.len()));
        }
        scattering(send, receive, op, Some(ends))?
    }

    /// Combines the `send` of this rank and of all before it in `receive`.
    #[is(Scan)]
    fn scan(communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized), op: &Op) {
        communicator.team().require_one_group("a scan")?;
        let (math, vectors) = reduction(send, receive, op)?;
        Scan { math, vectors, inclusive: true }
    }

    /// Combines the `send` of all ranks before this one in `receive`. That of rank 0 stays as it is.
    ///
    /// ```
    /// use headway_mpi::op::Op;
    ///
    /// # let mpi = headway_mpi::init()?;
    /// # let world = mpi.world();
    /// let (rows, mut first_row) = (10_usize, 0_usize);
    /// world.exclusive_scan(&rows, &mut first_row, &Op::SUM)?;
    /// assert_eq!(first_row, 10 * world.rank());
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    #[is(Exscan)]
    fn exclusive_scan(communicator, send: &'a (impl Data + ?Sized), receive: &'a mut (impl DataMut + ?Sized), op: &Op) {
        communicator.team().require_one_group("a scan")?;
        let (math, vectors) = reduction(send, receive, op)?;
        Scan { math, vectors, inclusive: false }
    }
}

/// `receive` has room for this rank's block.
fn scattering<T: Element>(
    send: &[T],
    receive: &mut [T],
    op: &Op,
    ends: Option<Vec<usize>>,
) -> Result<ReduceScatter> {
    let (math, vectors) = contribution(send, op)?;
    Ok(ReduceScatter {
        math,
        vectors: Vectors { output: Address(receive.as_mut_ptr().cast()), ..vectors },
        ends,
    })
}
