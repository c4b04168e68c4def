//! Moves the marks of a picture apart, so that none hides another.

/// The steps of the search for a free place, in pixels and around a circle.
const STEP: f64 = 6.0;
const RINGS: u32 = 30;
const DIRECTIONS: u32 = 12;

#[derive(Clone, Copy)]
pub struct Mark {
    pub at: (f64, f64),
    pub radius: f64,
    /// A bit for each view of the picture that shows it.
    pub views: u32,
}

/// The marks that have their place.
pub struct Spread {
    /// Left, top, right and bottom.
    bounds: [f64; 4],
    placed: Vec<Mark>,
}

impl Spread {
    pub fn new(bounds: [f64; 4]) -> Self {
        Self { bounds, placed: Vec::new() }
    }

    /// Gives how far the mark has to move, to the nearest free place if there is one.
    pub fn place(&mut self, mark: Mark) -> (f64, f64) {
        let ([left, top, right, bottom], (x, y)) = (self.bounds, mark.at);
        let is_free = |&(across, down): &(f64, f64)| {
            let (x, y) = (x + across, y + down);
            let hides = |other: &Mark| {
                other.views & mark.views != 0
                    && (other.at.0 - x).hypot(other.at.1 - y) < other.radius + mark.radius
            };
            (left..=right).contains(&x)
                && (top..=bottom).contains(&y)
                && !self.placed.iter().any(hides)
        };
        // One that moves at all leaves its own place in sight. Downwards comes first, under the roofs.
        let rings = (0..RINGS).map(|ring| mark.radius + STEP * f64::from(ring + 1));
        let moves = rings.flat_map(|distance| {
            (0..DIRECTIONS).map(move |turn| {
                let angle = std::f64::consts::TAU * f64::from(turn) / f64::from(DIRECTIONS);
                ((distance * angle.sin()).round(), (distance * angle.cos()).round())
            })
        });
        let shift = [(0.0, 0.0)].into_iter().chain(moves).find(is_free).unwrap_or_default();
        self.placed.push(Mark { at: (x + shift.0, y + shift.1), ..mark });
        shift
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_at_one_place_part_only_if_a_view_shows_both() {
        let (mut spread, mark) = (
            Spread::new([0.0, 0.0, 400.0, 400.0]),
            Mark { at: (395.0, 200.0), radius: 10.0, views: 1 },
        );
        let shifts: Vec<_> = (0..20).map(|_| spread.place(mark)).collect();
        assert_eq!([shifts[0], spread.place(Mark { views: 2, ..mark })], [(0.0, 0.0); 2]);
        for (index, a) in shifts.iter().enumerate() {
            assert!(
                a.0 <= 5.0 && shifts[..index].iter().all(|b| (a.0 - b.0).hypot(a.1 - b.1) >= 20.0)
            );
        }
    }
}
