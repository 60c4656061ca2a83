//! The shared-memory protocols under loom, on circles of four lines.

use std::sync::Arc;

use headway_sync::atomic::AtomicU64;
use headway_sync::atomic::Ordering::Relaxed;
use loom::cell::Cell;
use loom::thread;

use super::bell::{Bell, Sleep};
use super::inbox::{self, Claim, InboxLines, Kind, Label};
use super::lines::{LINE, Lines};
use super::parcels::{Pool, Returns};
use super::waiters::Waiters;
use super::{records, ring};

const LINES: usize = 4;

#[derive(Default)]
struct Memory {
    stamps: [AtomicU64; LINES],
    /// loom fails a test whose accesses to one of these are not ordered.
    payloads: [Cell<u32>; LINES],
    head: AtomicU64,
    tail: AtomicU64,
    reader: Bell,
    writer: Bell,
}

// SAFETY: ordering the cells' accesses is what is under test.
unsafe impl Sync for Memory {}

#[derive(Clone, Default)]
struct Circle(Arc<Memory>);

impl Circle {
    fn payload(&self, position: u64) -> &Cell<u32> {
        &self.0.payloads[(position / LINE) as usize % LINES]
    }
}

impl Lines for Circle {
    fn size(&self) -> u64 {
        LINES as u64 * LINE
    }

    fn stamp(&self, position: u64) -> &AtomicU64 {
        &self.0.stamps[(position / LINE) as usize % LINES]
    }

    fn tail(&self) -> &AtomicU64 {
        &self.0.tail
    }
}

impl InboxLines for Circle {
    fn head(&self) -> &AtomicU64 {
        &self.0.head
    }
}

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(test);
}

fn spin_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

/// As a rank waits: arms, looks once more, and sleeps with no timer.
fn sleep_for<T>(bell: &Bell, mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        bell.arm(Sleep::OnFutex, true);
        let found = attempt();
        if found.is_none() {
            bell.sleep(None);
        }
        bell.disarm();
        if let Some(value) = found {
            return value;
        }
    }
}

#[test]
fn loom_a_ring_wraps_and_old_payload_never_looks_ready() {
    const LENS: [usize; 5] = [100, 8, 8, 8, 8];
    model(|| {
        let circle = Circle::default();
        let (mut writer, mut reader) = (ring::Writer::new(circle.clone()), ring::Reader::new(circle.clone()));
        let writing = thread::spawn(move || {
            for (n, len) in (0..).zip(LENS) {
                let position = spin_for(|| writer.reserve(len));
                writer.lines().payload(position).set(n);
                if len > LINE as usize {
                    // Payload that is the very stamp that this line will have a lap later.
                    writer
                        .lines()
                        .stamp(position + LINE)
                        .store(position + LINE + writer.lines().size() + 8, Relaxed);
                }
                writer.publish(len, 0);
            }
        });
        for (n, len) in (0..).zip(LENS) {
            assert_eq!(spin_for(|| reader.peek()), len);
            assert_eq!(circle.payload(reader.position()).get(), n);
            reader.advance(len);
            reader.release();
        }
        writing.join().unwrap();
    });
}

#[test]
fn loom_a_quick_frame_wakes_a_reader_that_was_relaxed() {
    model(|| {
        let circle = Circle::default();
        let (mut writer, reader) = (ring::Writer::new(circle.clone()), ring::Reader::new(circle.clone()));
        assert_eq!(writer.allow_quick(1), 1);
        let writing = thread::spawn(move || {
            let position = writer.reserve_quick().unwrap();
            writer.lines().payload(position).set(7);
            writer.publish_quick(writer.lines().clone().stamp(position), position, 8);
            let bell = &writer.lines().0.reader;
            assert!(!(bell.is_wary() && bell.ring()));
        });
        sleep_for(&circle.0.reader, || reader.peek());
        assert_eq!(circle.payload(reader.position()).get(), 7);
        writing.join().unwrap();
    });
}

#[test]
fn loom_two_writers_share_an_inbox_and_wake_its_reader() {
    model(|| {
        let circle = Circle::default();
        let writers = [1, 2].map(|number| {
            let mut writer = inbox::Writer::new(circle.clone());
            thread::spawn(move || {
                let position = writer.reserve(100, &Claim::default()).unwrap();
                writer.lines().payload(position).set(number.into());
                writer.publish(position, Label { len: 100, writer: number, kind: Kind::Frame });
                writer.lines().0.reader.ring();
            })
        });
        let mut reader = inbox::Reader::new(circle.clone());
        let seen = [(); 2].map(|()| {
            let label = sleep_for(&circle.0.reader, || reader.peek());
            assert_eq!(circle.payload(reader.position()).get(), label.writer.into());
            reader.advance(label.len);
            label.writer
        });
        assert_eq!(seen[0] + seen[1], 3);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn loom_only_a_dead_writers_gap_is_passed_over() {
    model(|| {
        let (circle, claims) = (Circle::default(), Arc::new([Claim::default(), Claim::default()]));
        let living = thread::spawn({
            let (mut writer, claims) = (inbox::Writer::new(circle.clone()), claims.clone());
            move || {
                for len in [8, 9] {
                    let position = writer.reserve(len, &claims[1]).unwrap();
                    writer.publish(position, Label { len, writer: 1, kind: Kind::Frame });
                }
            }
        });
        inbox::Writer::new(circle.clone()).reserve(100, &claims[0]).unwrap();
        let mut reader = inbox::Reader::new(circle);
        let mut lens = [(); 3].map(|()| {
            let len =
                spin_for(|| reader.peek().map(|it| it.len).or_else(|| reader.gap(&*claims, |it| it == 0)));
            reader.advance(len);
            len
        });
        lens.sort();
        assert_eq!(lens, [8, 9, 120]);
        living.join().unwrap();
    });
}

#[test]
fn loom_room_wakes_a_writer_that_wants_it() {
    model(|| {
        let (circle, waiters) = (Circle::default(), Arc::new(Waiters::new()));
        let (mut writer, mut reader) =
            (inbox::Writer::new(circle.clone()), inbox::Reader::new(circle.clone()));
        let label = Label { len: 200, writer: 70, kind: Kind::Frame };
        let position = writer.reserve(label.len, &Claim::default()).unwrap();
        writer.publish(position, label);
        let reading = thread::spawn({
            let waiters = waiters.clone();
            move || {
                assert_eq!((reader.peek(), reader.lines().payload(0).get()), (Some(label), 0));
                reader.advance(label.len);
                for number in waiters.take() {
                    assert_eq!(number, label.writer);
                    reader.lines().0.writer.ring();
                }
            }
        });
        let position = sleep_for(&circle.0.writer, || {
            waiters.add(label.writer);
            writer.reserve(8, &Claim::default())
        });
        circle.payload(position).set(1);
        reading.join().unwrap();
    });
}

#[test]
fn loom_a_parcel_is_not_filled_again_while_it_is_read() {
    model(|| {
        // The lines stand for parcels.
        let (parcels, returns, mut pool) = (Circle::default(), Arc::new(Returns::default()), Pool::default());
        let mut fill = || {
            let number = spin_for(|| pool.take(&returns, 4 << 10, true, |number| number < 2));
            parcels.payload(u64::from(number) * LINE).set(1);
            number
        };
        let readers = [(); 2].map(|()| {
            let (number, parcels, returns) = (fill(), parcels.clone(), returns.clone());
            thread::spawn(move || {
                assert_eq!(parcels.payload(u64::from(number) * LINE).get(), 1);
                returns.add(number);
            })
        });
        fill();
        readers.into_iter().for_each(|reader| reader.join().unwrap());
    });
}

#[test]
fn loom_records_come_once_and_in_order_among_frames() {
    /// Labels and lengths: a line that fills, one that another label ends, and one that a frame ends.
    const RECORDS: [(u64, usize); 5] = [(1, 24), (1, 24), (1, 8), (2, 8), (2, 8)];
    model(|| {
        let (circle, cells) = (Circle::default(), Arc::new([(); RECORDS.len()].map(|()| Circle::default())));
        let (mut ring, mut reader) = (ring::Writer::new(circle.clone()), ring::Reader::new(circle));
        let written = cells.clone();
        let writing = thread::spawn(move || {
            let mut writer = records::Writer::default();
            for ((label, len), cell) in RECORDS.into_iter().zip(&*written) {
                ring.end_quick();
                spin_for(|| (ring.allow_quick(1) == 1).then_some(()));
                let place = writer.reserve(&ring, label, len).unwrap();
                cell.payload(0).set(place.position as u32);
                let lines = ring.lines().clone();
                writer.publish(&mut ring, lines.stamp(place.position), place, label, len);
            }
            spin_for(|| ring.reserve(8));
            ring.publish(8, 0);
        });
        let (mut place, mut expected) = (records::Reader::default(), RECORDS.iter().zip(&*cells));
        while spin_for(|| place.peek(&reader)) != 8 {
            let Some((line, mut part)) = place.next(&mut reader) else { continue };
            while !part.is_empty() {
                let (&(_, len), cell) = expected.next().unwrap();
                assert_eq!(cell.payload(0).get() as usize, line as usize + part.start);
                part.start += len;
            }
            reader.release();
        }
        assert_eq!((expected.count(), reader.position()), (0, 3 * LINE));
        writing.join().unwrap();
    });
}

#[test]
fn loom_a_last_record_is_not_lost_when_its_line_is_left() {
    fn append(ring: &mut ring::Writer<Circle>, writer: &mut records::Writer, label: u64) {
        let (place, lines) = (writer.reserve(ring, label, 8).unwrap(), ring.lines().clone());
        writer.publish(ring, lines.stamp(place.position), place, label, 8);
    }
    model(|| {
        let circle = Circle::default();
        let (mut ring, mut reader) = (ring::Writer::new(circle.clone()), ring::Reader::new(circle));
        let (mut writer, mut place) = (records::Writer::default(), records::Reader::default());
        assert_eq!(ring.allow_quick(3), 3);
        append(&mut ring, &mut writer, 1);
        assert_eq!(place.next(&mut reader), Some((0, 16..24)));
        let writing = thread::spawn(move || [1, 2].map(|label| append(&mut ring, &mut writer, label)));
        let reading = thread::spawn(move || (place.next(&mut reader), place, reader));
        writing.join().unwrap();
        let (early, mut place, mut reader) = reading.join().unwrap();
        let all = Vec::from_iter(early.into_iter().chain(std::iter::from_fn(|| place.next(&mut reader))));
        assert_eq!(all, [(0, 24..32), (LINE, 16..24)]);
    });
}
