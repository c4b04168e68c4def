mod grid {
    #[inline(never)]
    pub fn relax(a: &mut [f64]) {
        for value in a.iter_mut() {
            // triad
            *value = 0.5 * *value + 1.0;
        }
    }
}

fn main() {
    let mut a = vec![0.0; 1024];
    for _ in 0..1000 {
        grid::relax(std::hint::black_box(&mut a));
    }
}
