//! Dictionaries, the same for numbers and strings: the distinct values once, in order, and a code for each row.
#![expect(clippy::cast_possible_truncation, reason = "codes are below MAX_ENTRIES")]

use hashbrown::HashMap;
use tatami_runtime::Result;

use super::{Context, Job, Offer, Opening, Sink, Stream, Value, encode};
use crate::options::Compression;
use crate::wire::{Input, Put};

pub const MAX_ENTRIES: usize = 1 << 18;

/// The most that a dictionary decodes to.
const MAX_BYTES: usize = 4 << 20;

/// Reading one row cold reads its dictionary, so one that is stored larger than this has to halve the stream.
const QUICK_BYTES: usize = 64 << 10;

/// Offers a dictionary of at most `most` entries.
pub fn offer<T: Value>(job: Job<'_, T>, most: usize, of_codes: Context) -> Result<Option<Offer<'_>>> {
    let Some((entries, codes)) = number(&job.stream.values, most.min(MAX_ENTRIES)) else { return Ok(None) };
    job.whole(|sink| {
        let limit = entries.iter().map(|entry| entry.bytes()).sum();
        sink.shared.put_size(entries.len());
        sink.shared.put_size(limit);
        let mut stored = Sink::new(1);
        let mut of_entries = job.context;
        of_entries.read_once = true;
        encode(&Stream::one_page(entries), of_entries, &mut stored)?;
        sink.shared.append(&mut stored.shared);
        sink.shared.put_counted(&stored.pages[0]);
        sink.trees.append(&mut stored.trees);
        encode(&job.stream.with_values(codes), of_codes, sink)?;
        if sink.shared.len() > QUICK_BYTES && job.context.compression != Compression::Small {
            sink.toll += (sink.shared.len() + sink.page_bytes()) as f64;
        }
        Ok(())
    })
}

/// The distinct values, ascending, and each value's place among them.
fn number<T: Value>(values: &[T], most: usize) -> Option<(Vec<T>, Vec<i64>)> {
    const BLOCK: usize = 1024;
    let mut places: HashMap<T, u32> = HashMap::new();
    let mut codes = Vec::with_capacity(values.len());
    let mut bytes = 0;
    for block in values.chunks(BLOCK) {
        codes.extend(block.iter().map(|&value| {
            let next = places.len() as u32;
            i64::from(*places.entry(value).or_insert_with(|| {
                bytes += value.bytes();
                next
            }))
        }));
        // Drawn from MAX_ENTRIES values or fewer, this many would have repeated more often.
        let hardly_repeats = codes.len() == 16 * BLOCK && places.len() > codes.len() / 50 * 49;
        if places.len() > most || bytes > MAX_BYTES || hardly_repeats {
            return None;
        }
    }
    let mut entries: Vec<(T, u32)> = places.into_iter().collect();
    entries.sort_unstable();
    let mut ranks = vec![0; entries.len()];
    for (rank, &(_, place)) in entries.iter().enumerate() {
        ranks[place as usize] = rank as i64;
    }
    codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
    Some((entries.into_iter().map(|(value, _)| value).collect(), codes))
}

/// The reader of the entries, their bytes and their number.
pub fn open_entries<'a, T: Value>(opening: &mut Opening<'a>) -> Result<(T::Reader, Input<'a>, usize)> {
    let count = opening.input.size(MAX_ENTRIES)?;
    let limit = opening.input.size(MAX_BYTES)?;
    let reader = opening.node::<T>()?;
    let mut input = Input::new(opening.input.counted()?);
    input.limit = limit;
    input.allow(count)?;
    opening.memory += 2 * limit + 16 * count;
    Ok((reader, input, count))
}
