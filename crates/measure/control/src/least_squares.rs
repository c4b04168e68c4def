//! Linear least-squares fitting.

/// The solution of a linear least-squares problem.
#[derive(Debug, PartialEq)]
pub struct Solution {
    /// The coefficient of each column.
    pub weights: Vec<f64>,
    /// The sum of the squared residuals.
    pub squared_error: f64,
}

/// Finds the linear combination of the columns that comes nearest to `target`. It returns `None` if
/// the columns are linearly dependent.
pub fn least_squares(columns: &[Vec<f64>], target: &[f64]) -> Option<Solution> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let count = columns.len();
    // This is modified Gram-Schmidt, with the target as the last column.
    let mut rest: Vec<Vec<f64>> = columns.iter().cloned().chain([target.to_vec()]).collect();
    let mut triangle = vec![vec![0.0; count + 1]; count];
    for row in 0..count {
        let (done, later) = rest.split_at_mut(row + 1);
        let (pivot, square) = (&done[row], dot(&done[row], &done[row]));
        if square <= 1e-16 * dot(&columns[row], &columns[row]) {
            return None;
        }
        for (column, factor) in later.iter_mut().zip(&mut triangle[row][row + 1..]) {
            *factor = dot(pivot, column) / square;
            column.iter_mut().zip(pivot).for_each(|(value, part)| *value -= *factor * part);
        }
    }
    let mut weights = vec![0.0; count];
    for row in (0..count).rev() {
        weights[row] = triangle[row][count] - dot(&triangle[row][..count], &weights);
    }
    Some(Solution { weights, squared_error: dot(&rest[count], &rest[count]) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_fitted_and_a_repeated_column_is_refused() {
        let (ones, x) = (vec![1.0; 3], vec![0.0, 1.0, 2.0]);
        let solution = least_squares(&[ones.clone(), x.clone()], &[6.0, 0.0, 0.0]).unwrap();
        assert_eq!(solution, Solution { weights: vec![5.0, -3.0], squared_error: 6.0 });
        assert_eq!(least_squares(&[ones, x, vec![1.0, 3.0, 5.0]], &[6.0, 0.0, 0.0]), None);
    }
}
