//! Anonymous shared memory. All of such an object stays while one page of it is mapped, and `/proc`
//! shows only that page. So each counts with the size that was asked for when it was made.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// How long a mapping that was allowed may take to appear.
const ARRIVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Mappings {
    /// The size of each object, by its inode.
    sizes: HashMap<u64, u64>,
    /// Those that were allowed and have not been seen: how many, the largest, and the last one's time.
    expected: Option<(usize, u64, Instant)>,
    /// The largest ever allowed, for an object that appears unannounced.
    largest: u64,
}

impl Mappings {
    pub(super) fn may_exist(&self) -> bool {
        self.largest > 0
    }

    pub(super) fn expect(&mut self, bytes: u64, now: Instant) {
        let (count, size) = self.expected.map_or((0, 0), |(count, size, _)| (count, size));
        self.expected = Some((count + 1, size.max(bytes), now));
        self.largest = self.largest.max(bytes);
    }

    /// The total size of the objects in `mapped`, which says how far each is mapped now.
    pub(super) fn count(&mut self, mapped: &HashMap<u64, u64>, now: Instant) -> u64 {
        self.sizes.retain(|inode, _| mapped.contains_key(inode));
        let (known, asked) = (self.sizes.len(), self.expected.map_or(self.largest, |it| it.1));
        for (&inode, &end) in mapped {
            self.sizes.entry(inode).or_insert(asked.max(end));
        }
        let arrived = self.sizes.len() - known;
        self.expected = self
            .expected
            .filter(|&(count, _, last)| count > arrived && now - last < ARRIVAL)
            .map(|(count, size, last)| (count - arrived, size, last));
        self.sizes.values().sum()
    }
}

/// The inode of the object that a line of `/proc/PID/maps` shows, and the offset of the line's end.
pub(super) fn parse(line: &str) -> Option<(u64, u64)> {
    let [range, access, offset, _, inode, name] =
        line.split_whitespace().take(6).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    if !access.ends_with('s') || !(name == "/dev/zero" || name.starts_with("[anon_shmem:")) {
        return None;
    }
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = range.split_once('-')?;
    Some((inode.parse().ok()?, hex(offset)?.checked_add(hex(end)?.checked_sub(hex(start)?)?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_counts_whole_until_its_last_page_is_unmapped() {
        let (mut mappings, now) = (Mappings::default(), Instant::now());
        mappings.expect(1000, now);
        assert_eq!(mappings.count(&[(7, 1)].into(), now), 1000);
        mappings.expect(10, now);
        assert_eq!(mappings.count(&[(7, 1), (8, 10)].into(), now), 1010);
        assert_eq!(mappings.count(&[(8, 10)].into(), now), 10);
        assert_eq!(mappings.count(&[(7, 1)].into(), now), 1000, "it was missed once");
    }

    #[test]
    fn only_anonymous_shared_memory_is_picked_out() {
        let line = |access, name| parse(&format!("1000-3000 {access} 00001000 00:01 7   {name}"));
        assert_eq!(line("rw-s", "/dev/zero (deleted)"), Some((7, 0x3000)));
        assert_eq!(line("---s", "[anon_shmem:a name]"), Some((7, 0x3000)));
        assert_eq!(
            [line("rw-s", "/tmp/a"), line("rw-p", "/dev/zero"), line("rw-p", "")],
            [None; 3]
        );
    }
}
