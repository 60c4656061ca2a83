//! What a collective call is called, in one word that fits an atomic and can be told to another rank.

use std::fmt;

use zerocopy::TryFromBytes;

/// The root of a collective. A rank converts into it, and only an intercommunicator needs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// This rank, for the remote group of an intercommunicator.
    Here,
    /// The given rank; in an intercommunicator, one of the remote group.
    At(usize),
    /// Another rank of the local group of an intercommunicator, so this one takes no part.
    Beside,
}

impl From<usize> for Root {
    fn from(rank: usize) -> Self {
        Self::At(rank)
    }
}

macro_rules! names {
    ($($name:ident $text:literal)*) => {
        /// A collective function of the standard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
        #[repr(u8)]
        pub enum Name {
            $(#[doc = concat!("`MPI_", $text, "`")] $name,)*
        }

        impl Name {
            fn text(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

names! {
    Barrier "Barrier"
    Bcast "Bcast"
    Gather "Gather"
    Gatherv "Gatherv"
    Scatter "Scatter"
    Scatterv "Scatterv"
    Allgather "Allgather"
    Allgatherv "Allgatherv"
    Alltoall "Alltoall"
    Alltoallv "Alltoallv"
    Alltoallw "Alltoallw"
    Reduce "Reduce"
    Allreduce "Allreduce"
    ReduceScatter "Reduce_scatter"
    ReduceScatterBlock "Reduce_scatter_block"
    Scan "Scan"
    Exscan "Exscan"
    NeighborAllgather "Neighbor_allgather"
    NeighborAllgatherv "Neighbor_allgatherv"
    NeighborAlltoall "Neighbor_alltoall"
    NeighborAlltoallv "Neighbor_alltoallv"
    NeighborAlltoallw "Neighbor_alltoallw"
    Finalize "Finalize"
    CommDup "Comm_dup"
    CommIdup "Comm_idup"
    CommSplit "Comm_split"
    CommSplitType "Comm_split_type"
    CommCreate "Comm_create"
    CommCreateGroup "Comm_create_group"
    CommAccept "Comm_accept"
    CommConnect "Comm_connect"
    CommSpawn "Comm_spawn"
    CommDisconnect "Comm_disconnect"
    IntercommCreate "Intercomm_create"
    IntercommMerge "Intercomm_merge"
    CartCreate "Cart_create"
    CartSub "Cart_sub"
    GraphCreate "Graph_create"
    DistGraphCreate "Dist_graph_create"
    DistGraphCreateAdjacent "Dist_graph_create_adjacent"
    WinCreate "Win_create"
    WinCreateDynamic "Win_create_dynamic"
    WinAllocate "Win_allocate"
    WinAllocateShared "Win_allocate_shared"
    WinFence "Win_fence"
    WinFree "Win_free"
    FileOpen "File_open"
    FileClose "File_close"
    FileSync "File_sync"
    FileSetSize "File_set_size"
    FilePreallocate "File_preallocate"
    FileSetInfo "File_set_info"
    FileSetView "File_set_view"
    FileSetAtomicity "File_set_atomicity"
    FileSeekShared "File_seek_shared"
    FileReadAll "File_read_all"
    FileReadAtAll "File_read_at_all"
    FileReadOrdered "File_read_ordered"
    FileWriteAll "File_write_all"
    FileWriteAtAll "File_write_at_all"
    FileWriteOrdered "File_write_ordered"
}

/// Which of a [`Name`]'s three functions is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u8)]
pub(crate) enum Form {
    /// The one of just that name.
    Plain,
    Nonblocking,
    Persistent,
}

/// One rank's call, as far as all ranks must agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub name: Name,
    pub form: Form,
    pub root: Option<Root>,
}

impl Label {
    /// It leaves the lowest byte zero.
    #[inline(always)]
    pub(super) fn bits(self) -> u64 {
        let (sort, rank) = match self.root {
            None => (0, 0),
            Some(Root::Here) => (1, 0),
            Some(Root::Beside) => (2, 0),
            Some(Root::At(rank)) => (3, rank as u64),
        };
        rank << 32 | sort << 24 | (self.form as u64) << 16 | (self.name as u64) << 8
    }

    pub(super) fn from_bits(bits: u64) -> Option<Self> {
        let [_, name, form, sort, ..] = bits.to_le_bytes();
        let roots = [None, Some(Root::Here), Some(Root::Beside), Some(Root::At((bits >> 32) as usize))];
        let (name, form) =
            (Name::try_read_from_bytes(&[name]).ok()?, Form::try_read_from_bytes(&[form]).ok()?);
        Some(Self { name, form, root: *roots.get(usize::from(sort))? })
    }

    /// Whether this and `other` can be parts of one collective. `other` is from the remote group if `across`.
    pub(super) fn agrees_with(self, other: Self, across: bool) -> bool {
        let roots_agree = match (self.root, other.root) {
            (Some(Root::At(mine)), Some(Root::At(theirs))) => !across && mine == theirs,
            (Some(Root::At(_)), Some(_)) | (Some(_), Some(Root::At(_))) => across,
            (Some(_), Some(_)) => !across,
            _ => true,
        };
        self.name == other.name && self.form == other.form && roots_agree
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.name.text();
        match self.form {
            Form::Plain => write!(out, "MPI_{text}"),
            Form::Nonblocking => write!(out, "MPI_I{}", text.to_lowercase()),
            Form::Persistent => write!(out, "MPI_{text}_init"),
        }?;
        match self.root {
            None => Ok(()),
            Some(Root::At(rank)) => write!(out, " with root {rank}"),
            Some(Root::Here) => out.write_str(" with root MPI_ROOT"),
            Some(Root::Beside) => out.write_str(" with root MPI_PROC_NULL"),
        }
    }
}
