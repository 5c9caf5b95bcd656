//! Sums of products of long columns, eight columns at a time.

use std::array::from_fn;
use std::ops::Range;

use ndarray::ArrayView1;

use super::vectorised;

/// The columns that are worked on together: as many `f32` as a vector of AVX2 holds.
pub const WIDTH: usize = 8;
/// A running sum starts afresh after this many rows, which bounds its rounding.
const STRETCH: usize = 256;

/// The sum of products, in eight running sums so that it vectorises.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    ArrayView1::from(a).dot(&ArrayView1::from(b))
}

/// Numbers that load as one vector, which then never straddles two cache lines.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Vector([f32; WIDTH]);

/// [`WIDTH`] columns of one length, laid out to be multiplied with many others.
pub struct Bundle {
    /// A vector of each column in turn, and then the rows that fill no vector.
    chunks: Vec<[Vector; WIDTH]>,
    rest: Vec<Vector>,
}

impl Bundle {
    pub fn of(columns: [&[f32]; WIDTH]) -> Self {
        let rows = columns[0].len();
        let chunk = |at: usize| from_fn(|nth| Vector(columns[nth].as_chunks().0[at]));
        let row = |row: usize| Vector(from_fn(|nth| columns[nth][row]));
        Self {
            chunks: (0..rows / WIDTH).map(chunk).collect(),
            rest: (rows - rows % WIDTH..rows).map(row).collect(),
        }
    }

    /// The [`dot`] of each of its columns with `column`.
    pub fn dots(&self, column: &[f32]) -> [f32; WIDTH] {
        let (chunks, rest) = column.as_chunks::<WIDTH>();
        let parts = vectorised(
            #[inline(always)]
            |_| {
                let mut parts = [[0.0_f32; WIDTH]; WIDTH];
                for (chunk, own) in chunks.iter().zip(&self.chunks) {
                    for nth in 0..WIDTH {
                        parts[nth] = from_fn(|i| parts[nth][i] + chunk[i] * own[nth].0[i]);
                    }
                }
                parts
            },
        );
        let half = WIDTH / 2;
        let mut sums: [f32; WIDTH] =
            from_fn(|nth| (0..half).map(|i| parts[nth][i] + parts[nth][i + half]).sum());
        for (value, own) in rest.iter().zip(&self.rest) {
            sums = from_fn(|nth| sums[nth] + value * own.0[nth]);
        }
        sums
    }
}

/// Up to [`WIDTH`] columns, laid out row by row.
#[derive(Clone)]
pub struct Panel {
    rows: Vec<Vector>,
    /// How many columns are in use.
    pub columns: usize,
}

impl Panel {
    /// The panels that hold these columns, which are of one length.
    pub fn of(columns: &[&[f32]]) -> Vec<Self> {
        let panel = |columns: &[&[f32]]| {
            let mut rows = vec![Vector::default(); columns[0].len()];
            for (nth, column) in (0..WIDTH).zip(columns) {
                rows.iter_mut().zip(*column).for_each(|(row, &value)| row.0[nth] = value);
            }
            Self { rows, columns: columns.len() }
        };
        columns.chunks(WIDTH).map(panel).collect()
    }

    /// A copy with each row times its factor. Most factors are 1.
    pub fn scaled(&self, factors: &[f32]) -> Self {
        let mut scaled = self.clone();
        for (row, factor) in
            scaled.rows.iter_mut().zip(factors).filter(|(_, factor)| **factor != 1.0)
        {
            row.0 = from_fn(|nth| row.0[nth] * factor);
        }
        scaled
    }

    /// For each of its columns, the sum of products with each of `other`'s over these rows.
    pub fn products(&self, other: &Self, rows: Range<usize>) -> [[f32; WIDTH]; WIDTH] {
        let mut sums = [[0.0; WIDTH]; WIDTH];
        let (own, other) = (&self.rows[rows.clone()], &other.rows[rows]);
        for (own, other) in own.chunks(STRETCH).zip(other.chunks(STRETCH)) {
            let parts = products(own, other);
            sums = from_fn(|i| from_fn(|j| sums[i][j] + parts[i][j]));
        }
        sums
    }
}

fn products(left: &[Vector], right: &[Vector]) -> [[f32; WIDTH]; WIDTH] {
    vectorised(
        #[inline(always)]
        |cpu| {
            let mut sums = [[0.0; WIDTH]; WIDTH];
            for (left, right) in left.iter().zip(right) {
                for (sums, &left) in sums.iter_mut().zip(&left.0) {
                    *sums = from_fn(|j| cpu.multiply_add(left, right.0[j], sums[j]));
                }
            }
            sums
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_give_the_plain_sums_at_any_length() {
        for rows in [1, 7, 8, 9, 255, 600] {
            // Small whole numbers, whose sums are exact in any order.
            let column =
                |nth: usize| (0..rows).map(move |row| ((row * (nth + 2)) % 11) as f32 - 5.0);
            let columns: [Vec<f32>; WIDTH] = from_fn(|nth| column(nth).collect());
            let plain = |i, j| column(i).zip(column(j)).map(|(a, b)| a * b).sum::<f32>();
            let columns = columns.each_ref().map(Vec::as_slice);
            assert_eq!(Bundle::of(columns).dots(columns[2]), from_fn(|j| plain(2, j)));

            let twos = vec![2.0; rows];
            let [left, right] =
                [&columns[..3], &columns].map(|some| Panel::of(some)[0].scaled(&twos));
            assert_eq!(left.products(&right, 0..rows)[2], from_fn(|j| 4.0 * plain(2, j)));
        }
    }
}
