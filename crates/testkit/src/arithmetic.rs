//! The oracle's arithmetic on floats.

/// A real and an imaginary part, or something about each.
pub(crate) type Parts = [f64; 2];

pub(crate) fn times([a, b]: Parts, [c, d]: Parts) -> Parts {
    [a * c - b * d, a * d + b * c]
}

/// For each part of a product, the sum of its terms' magnitudes.
pub(crate) fn sizes_times([a, b]: Parts, [c, d]: Parts) -> Parts {
    [(a * c).abs() + (b * d).abs(), (a * d).abs() + (b * c).abs()]
}

/// `product`, but by parts if the scalar is real, so that an infinity stays in its own.
pub(crate) fn scale(product: fn(Parts, Parts) -> Parts, scalar: Parts, x: Parts) -> Parts {
    if scalar[1] == 0.0 { x.map(|part| product(scalar, [part, 0.0])[0]) } else { product(scalar, x) }
}

/// A sum that keeps what rounding loses, and the sum of its terms' magnitudes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    rounded: f64,
    lost: f64,
    pub(crate) size: f64,
}

impl Sum {
    pub(crate) fn add(&mut self, x: f64, size: f64) {
        let next = self.rounded + x;
        let taken = next - self.rounded;
        self.lost += (self.rounded - (next - taken)) + (x - taken);
        (self.rounded, self.size) = (next, self.size + size);
    }

    pub(crate) fn value(self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.lost } else { self.rounded }
    }
}
