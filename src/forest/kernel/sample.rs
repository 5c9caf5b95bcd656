//! The rows of one tree while it grows, kept so that each node's rows lie side by side.

use std::ops::Range;

use ndarray::ArrayView2;

/// The two passes that a split makes over a node's rows. A node is named by its depth and its part
/// of the sample; its children divide that part between them.
pub(in crate::forest) trait Sample {
    /// Starts a tree on these rows of the training data.
    fn reset(&mut self, rows: &[u32]);

    /// Reads one feature of a node's rows, and gives the least and the greatest value present.
    fn load(&mut self, depth: u32, part: Range<usize>, feature: usize) -> (f32, f32);

    /// Divides the rows just loaded; those with no value join the larger side. Tells where the
    /// right side starts, and whether it is the larger.
    fn partition(&mut self, depth: u32, part: Range<usize>, threshold: f32) -> (usize, bool);
}

/// Work that is compiled once for each kind of [`Sample`], with that kind's CPU features.
pub(in crate::forest) trait SampleJob {
    type Output;

    fn run(self, sample: impl Sample) -> Self::Output;
}

/// The portable [`Sample`].
pub(super) struct Parts<'a> {
    data: ArrayView2<'a, f32>,
    /// Row numbers, all within `data`, for even and for odd depths: a partition copies from one
    /// to the other.
    rows: [Vec<u32>; 2],
    /// The values last loaded, from place 0 on.
    values: Vec<f32>,
}

impl<'a> Parts<'a> {
    pub fn new(data: ArrayView2<'a, f32>, room: usize) -> Self {
        assert!(data.nrows() > 0, "the rows start as row 0");
        Self {
            data,
            rows: [vec![0; room], vec![0; room]],
            values: vec![0.0; room.next_multiple_of(4)],
        }
    }

    /// The rows at `depth`, the room for their children, and the values last loaded.
    #[inline(always)]
    pub fn buffers(&mut self, depth: u32) -> (&[u32], &mut [u32], &mut [f32]) {
        let [even, odd] = &mut self.rows;
        let (from, to) = if depth.is_multiple_of(2) { (even, odd) } else { (odd, even) };
        (from, to, &mut self.values)
    }

    /// Gives the number of rows that went left.
    #[inline(always)]
    fn divide(
        &mut self,
        depth: u32,
        part: Range<usize>,
        goes_right: impl Fn(f32) -> bool,
    ) -> usize {
        let (from, to, values) = self.buffers(depth);
        let (from, to) = (&from[part.clone()], &mut to[part]);
        let (mut left, mut right) = (0, to.len());
        // Each row is written to both ends, and only one end moves on.
        for (&row, &value) in from.iter().zip(&*values) {
            // SAFETY: the gap from `left` to `right` holds a place for each row that remains.
            unsafe {
                *to.get_unchecked_mut(left) = row;
                *to.get_unchecked_mut(right - 1) = row;
            }
            let moves = usize::from(goes_right(value));
            right -= moves;
            left += 1 - moves;
        }
        left
    }
}

impl Sample for Parts<'_> {
    #[inline(always)]
    fn reset(&mut self, rows: &[u32]) {
        assert!(rows.iter().fold(0, |last, &row| row.max(last)) < self.data.nrows() as u32);
        self.rows[0][..rows.len()].copy_from_slice(rows);
    }

    #[inline(always)]
    fn load(&mut self, depth: u32, part: Range<usize>, feature: usize) -> (f32, f32) {
        let data = self.data;
        let column = data.column(feature);
        let (rows, _, values) = self.buffers(depth);
        let rows = &rows[part];
        // SAFETY: `reset` has checked every row number.
        let value_at = |place: usize| unsafe { *column.uget(rows[place] as usize) };
        // Comparing this way round passes over NaN. Four running extremes share one register.
        let (mut low, mut high) = ([f32::INFINITY; 4], [f32::NEG_INFINITY; 4]);
        let least = |low: f32, value: f32| if value < low { value } else { low };
        let greatest = |high: f32, value: f32| if value > high { value } else { high };
        let last = rows.len() - 1;
        for (first, places) in (0..rows.len()).step_by(4).zip(values.as_chunks_mut::<4>().0) {
            *places = std::array::from_fn(|lane| value_at((first + lane).min(last)));
            low = std::array::from_fn(|lane| least(low[lane], places[lane]));
            high = std::array::from_fn(|lane| greatest(high[lane], places[lane]));
        }
        (
            least(least(low[0], low[1]), least(low[2], low[3])),
            greatest(greatest(high[0], high[1]), greatest(high[2], high[3])),
        )
    }

    #[inline(always)]
    fn partition(&mut self, depth: u32, part: Range<usize>, threshold: f32) -> (usize, bool) {
        let missing = self.values[..part.len()].iter().filter(|value| value.is_nan()).count();
        let mut left = self.divide(depth, part.clone(), |value| value > threshold);
        let missing_right = part.len() - left > left - missing;
        if missing > 0 && missing_right {
            left = self.divide(depth, part.clone(), |value| value > threshold || value.is_nan());
        }
        (part.start + left, missing_right)
    }
}
