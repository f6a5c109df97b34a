//! Prints `rocsparse.h`.

fn main() {
    print!("{}", rocsparse::header());
}
