//! A table of numbers that can gain columns and drop its oldest rows.

use serde::{Deserialize, Serialize};

/// A kind of cell, with the one that stands for "missing", and its stored form.
pub trait Blank: Copy {
    const BLANK: Self;
    const BYTES: usize;

    /// Both take exactly [`Self::BYTES`] bytes.
    fn write(self, bytes: &mut [u8]);
    fn read(bytes: &[u8]) -> Self;
}

impl Blank for f32 {
    const BLANK: Self = Self::NAN;
    const BYTES: usize = 4;

    fn write(self, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.to_le_bytes());
    }

    fn read(bytes: &[u8]) -> Self {
        Self::from_le_bytes(std::array::from_fn(|at| bytes[at]))
    }
}

/// Rows of equal width, used as a ring once full. Columns that a row predates are blank.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(bound = "T: Blank")]
pub struct Rows<T = f32> {
    #[serde(with = "as_bytes")]
    cells: Vec<T>,
    width: usize,
    oldest: usize,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { cells: Vec::new(), width: 0, oldest: 0 }
    }
}

impl<T: Blank> Rows<T> {
    pub fn len(&self) -> usize {
        self.cells.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The row at `index`, counted from the oldest.
    pub fn row(&self, index: usize) -> &[T] {
        &self.cells[self.start(index)..][..self.width]
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        let start = self.start(index);
        &mut self.cells[start..][..self.width]
    }

    fn start(&self, index: usize) -> usize {
        let start = self.oldest + index * self.width;
        if start < self.cells.len() { start } else { start - self.cells.len() }
    }

    /// The rows, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[T]> + Clone {
        let (newer, older) = self.cells.split_at(self.oldest);
        older.chunks_exact(self.width.max(1)).chain(newer.chunks_exact(self.width.max(1)))
    }

    /// Adds a row, and drops the oldest ones beyond `capacity`.
    pub fn push(&mut self, row: &[T], capacity: usize) {
        self.widen(row.len());
        if self.cells.len() > capacity * self.width {
            self.unwind();
            self.cells = self.cells.split_off(self.cells.len() - capacity * self.width);
        }
        if self.cells.len() >= capacity * self.width {
            self.row_mut(0).copy_from_slice(row);
            self.oldest = self.start(1);
        } else {
            self.unwind();
            if self.cells.len() == self.cells.capacity() {
                // Room grows with the rows, so that an asset that is heard once costs little.
                let rows = (self.len() + 1).min(capacity - self.len());
                self.cells.reserve_exact(rows * self.width);
            }
            self.cells.extend_from_slice(row);
        }
    }

    /// Adds blank columns until there are `width`.
    pub fn widen(&mut self, width: usize) {
        if width > self.width {
            let padding = || std::iter::repeat_n(T::BLANK, width - self.width);
            let mut cells = Vec::with_capacity(self.len() * width);
            cells.extend(self.iter().flat_map(|row| row.iter().copied().chain(padding())));
            *self = Self { cells, width, oldest: 0 };
        }
    }

    /// Blanks a column.
    pub fn blank(&mut self, column: usize) {
        if column < self.width {
            self.cells.iter_mut().skip(column).step_by(self.width).for_each(|x| *x = T::BLANK);
        }
    }

    fn unwind(&mut self) {
        self.cells.rotate_left(self.oldest);
        self.oldest = 0;
    }
}

/// Lengthens a list with an element for each tag, and leaves it no spare room.
pub fn fit<T>(list: &mut Vec<T>, length: usize, fill: impl FnMut() -> T) {
    if list.len() < length {
        list.reserve_exact(length - list.len());
        list.resize_with(length, fill);
    }
}

/// Cells are most of a saved asset, and one string of bytes is written far faster than so many numbers.
mod as_bytes {
    use std::fmt;
    use std::marker::PhantomData;

    use serde::de::{Error, Visitor};
    use serde::{Deserializer, Serializer};

    use super::Blank;

    pub fn serialize<T: Blank, S: Serializer>(cells: &[T], to: S) -> Result<S::Ok, S::Error> {
        let mut bytes = vec![0; cells.len() * T::BYTES];
        bytes.chunks_exact_mut(T::BYTES).zip(cells).for_each(|(bytes, cell)| cell.write(bytes));
        to.serialize_bytes(&bytes)
    }

    pub fn deserialize<'de, T: Blank, D: Deserializer<'de>>(from: D) -> Result<Vec<T>, D::Error> {
        from.deserialize_bytes(Cells(PhantomData))
    }

    struct Cells<T>(PhantomData<T>);

    impl<T: Blank> Visitor<'_> for Cells<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("the bytes of whole cells")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
            if !bytes.len().is_multiple_of(T::BYTES) {
                return Err(E::invalid_length(bytes.len(), &self));
            }
            Ok(bytes.chunks_exact(T::BYTES).map(T::read).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_order_through_wrapping_and_widening() {
        let mut rows = Rows::default();
        (0..5).for_each(|i| rows.push(&[i as f32], 3));
        assert_eq!(rows.iter().collect::<Vec<_>>(), [[2.0], [3.0], [4.0]]);
        rows.push(&[7.0, 8.0], 3);
        rows.push(&[9.0, 10.0], 3);
        assert_eq!(rows.iter().map(|row| row[0]).collect::<Vec<_>>(), [4.0, 7.0, 9.0]);
        assert!(rows.row(0)[1].is_nan());
        assert_eq!(rows.row(2), [9.0, 10.0]);
        rows.push(&[11.0, 12.0], 2);
        assert_eq!(rows.iter().collect::<Vec<_>>(), [[9.0, 10.0], [11.0, 12.0]]);
    }
}
