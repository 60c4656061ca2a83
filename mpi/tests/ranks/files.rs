//! Files.

use std::io::SeekFrom;

use headway_mpi::datatype::{Constructor, Predefined, Unit};
use headway_mpi::file::{self, File, FileView, Mode, Position, Representation};
use headway_mpi::{Datatype, ErrorClass, Info, Mpi, Result};

use crate::{cases, class, pattern};

cases!(files_with_random_views_equal_a_model, files_own_the_buffers_of_requests, files_report_lost_writes);

fn scratch(mpi: &Mpi) -> Result<(File, std::path::PathBuf)> {
    let mut id = std::process::id();
    mpi.world().broadcast(&mut id, 0)?;
    let path = std::env::temp_dir().join(format!("headway-file-{id}"));
    let mode = Mode::READ_WRITE | Mode::CREATE | Mode::DELETE_ON_CLOSE;
    Ok((mpi.world().open_file(&path, mode, &Info::new())?, path))
}

/// Runs of random lengths fall to random ranks or to none, and each rank writes some of its own.
fn files_with_random_views_equal_a_model(mpi: &Mpi) -> Result {
    let (world, (file, path), mut model) = (mpi.world(), scratch(mpi)?, Vec::new());
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (longest, displacement, mut extent) = (1 << random.usize(..13), random.usize(..5000), 0);
        let mut runs = vec![Vec::new(); world.size() + 1];
        for _ in 0..random.usize(1..60) {
            let len = random.usize(1..=longest);
            runs[random.usize(..=world.size())].push(extent..extent + len);
            extent += len;
        }
        let own = &runs[world.rank()];
        let filetype = Datatype::new(Constructor::Indexed {
            blocks: own.iter().map(|run| run.len()).collect(),
            displacements: own.iter().map(|run| run.start as isize).collect(),
            unit: Unit::Bytes,
            element: Datatype::UINT8_T,
        })?;
        let mut info = Info::new();
        let gathers = ["enable", "automatic", "disable"][random.usize(..3)];
        info.set("romio_cb_write", gathers).and(info.set("romio_cb_read", gathers))?;
        info.set("cb_nodes", &random.usize(1..5).to_string()).and(info.set("cb_buffer_size", "4096"))?;
        let filetype = filetype.resized(0, extent as isize)?;
        file.set_view(FileView { filetype, ..FileView::of::<u8>(displacement as u64) }, &info)?;

        // The offsets of a rank's view, in the first tiles.
        let tiles = 1 + 30_000 / extent;
        let offsets = |rank: usize| {
            let tile =
                |tile| runs[rank].iter().cloned().flatten().map(move |at| displacement + tile * extent + at);
            (0..tiles).flat_map(tile).collect::<Vec<_>>()
        };
        let mut mine = (0, Vec::new());
        for rank in 0..world.size() {
            let offsets = offsets(rank);
            let skipped = random.usize(..=offsets.len() / 2);
            let data = pattern(seed as usize + rank, random.usize(..=offsets.len() - skipped));
            for (&offset, &byte) in offsets[skipped..].iter().zip(&data) {
                model.resize(model.len().max(offset + 1), 0);
                model[offset] = byte;
            }
            mine = if rank == world.rank() { (skipped as u64, data) } else { mine };
        }
        file.write_all(mine.0, &mine.1)?;
        assert!(std::fs::read(&path).unwrap() == model, "seed {seed}");

        model.truncate(random.usize(..=model.len()));
        file.set_size(model.len() as u64)?;
        let offsets = offsets(world.rank());
        let expected: Vec<u8> = offsets.iter().map_while(|&offset| model.get(offset).copied()).collect();
        let (read, len) = file.start_read_all(0, vec![0_u8; offsets.len()])?.wait()?;
        assert!(read[..len] == expected, "seed {seed}");
    }
    file.close()
}

struct Inverted;

impl Representation for Inverted {
    fn width(&self, basic: Predefined) -> Result<usize> {
        Ok(basic.datatype().size())
    }

    fn encode(&self, _: Predefined, native: &[u8], stored: &mut [u8]) -> Result {
        stored.iter_mut().zip(native).for_each(|(to, from)| *to = !from);
        Ok(())
    }

    fn decode(&self, basic: Predefined, stored: &[u8], native: &mut [u8]) -> Result {
        self.encode(basic, stored, native)
    }
}

fn files_own_the_buffers_of_requests(mpi: &Mpi) -> Result {
    let (rank, size, (file, _)) = (mpi.world().rank() as u64, mpi.world().size() as u64, scratch(mpi)?);
    file::register_representation("inverted", Inverted)?;
    assert_eq!(
        class(file::register_representation("inverted", Inverted)),
        ErrorClass::DuplicateRepresentation
    );
    file.set_view(FileView { representation: "inverted".into(), ..FileView::of::<u64>(0) }, &Info::new())?;
    drop(file.start_write_all(Position::Shared, vec![rank; 1000])?);
    file.sync()?;
    assert_eq!((file.shared_position()?, file.size()?), (1000 * size, 8000 * size));
    assert_eq!(file.start_read(1000 * rank, vec![0_u64; 1000])?.wait()?, (vec![rank; 1000], 8000));

    file.set_view(FileView::of::<u64>(0), &Info::new())?;
    assert_eq!(file.seek(SeekFrom::End(-1))?, 1000 * size - 1);
    let mut last = [7_u64; 2];
    assert_eq!((file.read(Position::Individual, &mut last)?, last), (8, [!(size - 1), 7]));
    Ok(())
}

fn files_report_lost_writes(mpi: &Mpi) -> Result {
    let file = mpi.world().open_file("/dev/full", Mode::WRITE, &Info::new())?;
    assert_eq!(class(file.write(0, &1_u8)), ErrorClass::NoSpace);
    if mpi.world().rank() == 0 {
        drop(file.start_write(0, vec![1_u8])?);
    }
    assert_eq!(class(file.close()), ErrorClass::NoSpace);
    Ok(())
}
