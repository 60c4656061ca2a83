//! Values that are stored otherwise than memory holds them. They are converted a batch at a time.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};

use headway_engine::Buffer;

use super::disk::Direction;
use crate::algorithms::Address;
use crate::datatype::{Datatype, Predefined};
use crate::error::{Result, error};
use crate::lock;

/// `MPI_MAX_DATAREP_STRING`, less C's terminator.
const LONGEST_NAME: usize = 127;
const BATCH_BYTES: usize = 4 << 20;
const BATCH_RUNS: usize = 1 << 16;

static REGISTERED: Mutex<BTreeMap<String, Arc<dyn Converter>>> = Mutex::new(BTreeMap::new());

/// A way to store basic values in a file. Any thread may call it.
pub trait Representation: Send + Sync + 'static {
    /// The bytes of one stored value of the type `basic`.
    fn width(&self, basic: Predefined) -> Result<usize>;

    /// Fills `stored` from as many `native` values.
    fn encode(&self, basic: Predefined, native: &[u8], stored: &mut [u8]) -> Result;

    /// The reverse.
    fn decode(&self, basic: Predefined, stored: &[u8], native: &mut [u8]) -> Result;
}

/// Gives a representation a name for [`FileView`](super::FileView), for the life of this process.
pub fn register_representation(name: &str, representation: impl Representation) -> Result {
    register(name, Arc::new(ByValue(representation)))
}

/// The same for a converter.
pub fn register(name: &str, converter: Arc<dyn Converter>) -> Result {
    if name.is_empty() || name.len() > LONGEST_NAME {
        return Err(error!(Argument, "the name of a data representation has 1 to {LONGEST_NAME} bytes"));
    }
    let mut registered = lock(&REGISTERED);
    if standard(name).is_some() || registered.contains_key(name) {
        return Err(error!(DuplicateRepresentation, "there is a data representation {name:?} already"));
    }
    registered.insert(name.to_owned(), converter);
    Ok(())
}

fn standard(name: &str) -> Option<Option<Arc<dyn Converter>>> {
    match &*name.trim().to_ascii_lowercase() {
        "native" | "internal" => Some(None),
        "external32" => Some(Some(Arc::new(ByValue(External32)))),
        _ => None,
    }
}

/// The converter with this name, unless it needs none.
pub(super) fn find(name: &str) -> Result<Option<Arc<dyn Converter>>> {
    standard(name).or_else(|| lock(&REGISTERED).get(name).cloned().map(Some)).ok_or_else(|| {
        error!(Representation, "{name:?} is no data representation; use native or external32, or register it")
    })
}

/// `datatype` as it lies in a file.
pub(super) fn stored(converter: Option<&dyn Converter>, datatype: &Datatype) -> Result<Datatype> {
    converter.map_or_else(|| Ok(datatype.clone()), |it| datatype.stored_as(&|basic| width(it, basic)))
}

fn width(converter: &dyn Converter, basic: Predefined) -> Result<usize> {
    match converter.width(basic)? {
        width @ 1..=BATCH_BYTES => Ok(width),
        width => Err(error!(Conversion, "a stored {} must have 1 byte to 4 MiB, not {width}", basic.name())),
    }
}

/// The program's side of a read or a write.
#[derive(Clone)]
pub struct Elements {
    /// Where the first one lies.
    pub base: Address,
    /// How many there are.
    pub count: usize,
    /// Their type.
    pub datatype: Datatype,
}

impl Elements {
    pub(super) fn buffer(&self) -> Result<Buffer> {
        self.datatype.buffer(self.base.0, self.count)
    }
}

/// Some consecutive basic values of the program's elements.
pub struct Batch<'a> {
    /// All of the elements.
    pub elements: &'a Elements,
    /// How many values lie before these.
    pub position: usize,
    /// How many these are.
    pub count: usize,
    /// Their packed bytes in memory.
    pub memory: Buffer,
    runs: &'a [Run],
}

struct Run {
    basic: Predefined,
    count: usize,
    width: usize,
}

/// A representation as the C interface has it, which works on the program's own memory.
pub trait Converter: Send + Sync {
    /// As [`Representation::width`].
    fn width(&self, basic: Predefined) -> Result<usize>;

    /// Whether only the thread that starts an access may convert for it.
    fn needs_caller(&self) -> bool;

    /// Fills the batch from `stored` after a read, or the reverse before a write.
    ///
    /// # Safety
    /// The batch's memory must be valid for the direction.
    unsafe fn convert(&self, direction: Direction, batch: &Batch<'_>, stored: &mut [u8]) -> Result;
}

struct ByValue<R>(R);

impl<R: Representation> Converter for ByValue<R> {
    fn width(&self, basic: Predefined) -> Result<usize> {
        self.0.width(basic)
    }

    fn needs_caller(&self) -> bool {
        false
    }

    unsafe fn convert(&self, direction: Direction, batch: &Batch<'_>, mut stored: &mut [u8]) -> Result {
        let mut packed = vec![0; batch.memory.len()];
        if direction == Direction::Write {
            // SAFETY: the caller's promise.
            unsafe { batch.memory.read(0, as_room(&mut packed)) };
        }
        let mut native = &mut packed[..];
        for &Run { basic, count, width } in batch.runs {
            let native = native.split_off_mut(..count * basic.size()).expect("the runs add up to the batch");
            let stored = stored.split_off_mut(..count * width).expect("the runs add up to the batch");
            match direction {
                Direction::Read => self.0.decode(basic, stored, native),
                Direction::Write => self.0.encode(basic, native, stored),
            }?;
        }
        if direction == Direction::Read {
            // SAFETY: the caller's promise.
            unsafe { batch.memory.write(0, &packed) };
        }
        Ok(())
    }
}

/// # Safety
/// Only initialised bytes may be written.
unsafe fn as_room(bytes: &mut [u8]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the layouts are the same, and the caller keeps the bytes initialised.
    unsafe { &mut *(std::ptr::from_mut(bytes) as *mut [MaybeUninit<u8>]) }
}

struct External32;

impl Representation for External32 {
    fn width(&self, basic: Predefined) -> Result<usize> {
        basic.datatype().external_size(1)
    }

    fn encode(&self, basic: Predefined, native: &[u8], stored: &mut [u8]) -> Result {
        // SAFETY: a basic type has no gaps, so that many lie in the slice.
        unsafe {
            basic.datatype().write_external(native.as_ptr(), native.len() / basic.size(), as_room(stored))
        };
        Ok(())
    }

    fn decode(&self, basic: Predefined, stored: &[u8], native: &mut [u8]) -> Result {
        // SAFETY: as above.
        unsafe { basic.datatype().read_external(stored, native.as_mut_ptr(), native.len() / basic.size()) };
        Ok(())
    }
}

/// Moves the stored bytes that follow so many others, and tells how many of them the file has.
pub(super) type Mover<'a> = &'a mut dyn FnMut(u64, &Buffer) -> Result<usize>;

/// An access with conversion, under way.
struct Conversion<'a> {
    converter: &'a dyn Converter,
    direction: Direction,
    elements: &'a Elements,
    mover: Mover<'a>,
    /// The next batch, and its stored bytes.
    runs: Vec<Run>,
    stored: Vec<u8>,
    done_values: usize,
    done_native: usize,
    done_stored: u64,
}

/// Moves `elements` through `mover`, and gives the bytes of memory that were moved.
///
/// # Safety
/// They must be valid for the direction.
pub(super) unsafe fn transfer<'a>(
    converter: &'a dyn Converter,
    direction: Direction,
    elements: &'a Elements,
    mover: Mover<'a>,
) -> Result<usize> {
    let (runs, stored, done_values, done_native, done_stored) = Default::default();
    let mut conversion = Conversion {
        converter,
        direction,
        elements,
        mover,
        runs,
        stored,
        done_values,
        done_native,
        done_stored,
    };
    let mut goes_on = Ok(true);
    elements.datatype.for_values(elements.count, &mut |basic, count| {
        goes_on = conversion.add(basic, count);
        goes_on == Ok(true)
    });
    if goes_on? && !conversion.runs.is_empty() {
        conversion.flush()?;
    }
    Ok(conversion.done_native)
}

/// Both methods tell whether the file goes on.
impl Conversion<'_> {
    fn add(&mut self, basic: Predefined, mut left: usize) -> Result<bool> {
        let width = width(self.converter, basic)?;
        while left > 0 {
            let count = left.min((BATCH_BYTES - self.stored.len()) / width);
            if count > 0 && self.runs.len() < BATCH_RUNS {
                self.runs.push(Run { basic, count, width });
                self.stored.resize(self.stored.len() + count * width, 0);
                left -= count;
            } else if !self.flush()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn flush(&mut self) -> Result<bool> {
        let wanted = self.stored.len();
        if self.direction == Direction::Write {
            self.convert(wanted)?;
        }
        let moved = (self.mover)(self.done_stored, &Buffer::contiguous(self.stored.as_mut_ptr(), wanted))?;
        if self.direction == Direction::Read {
            self.convert(moved)?;
        }
        self.done_stored += wanted as u64;
        self.runs.clear();
        self.stored.clear();
        Ok(moved == wanted)
    }

    /// Converts the values that lie whole in the first `len` stored bytes.
    fn convert(&mut self, len: usize) -> Result {
        let (mut count, mut native, mut stored, mut is_cut) = (0, 0, 0, false);
        self.runs.retain_mut(|run| {
            let whole = if is_cut { 0 } else { run.count.min((len - stored) / run.width) };
            is_cut = whole < std::mem::replace(&mut run.count, whole);
            (count, native, stored) =
                (count + whole, native + whole * run.basic.size(), stored + whole * run.width);
            whole > 0
        });
        if count > 0 {
            let memory = self.elements.buffer()?.part(self.done_native..self.done_native + native);
            let batch = Batch {
                elements: self.elements,
                position: self.done_values,
                count,
                memory,
                runs: &self.runs,
            };
            // SAFETY: the caller of `transfer` vouches for the elements.
            unsafe { self.converter.convert(self.direction, &batch, &mut self.stored[..stored]) }?;
        }
        self.done_values += count;
        self.done_native += native;
        Ok(())
    }
}
