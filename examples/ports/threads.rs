//! The textbook port in Rust, on the standard library's threads. It has only fp64.

use std::ffi::CStr;
use std::os::raw::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{ptr, slice, thread};

// These four structs are those of finbench.h.

#[repr(C)]
struct Buffer { name: *const c_char, data: *mut c_void, bytes: u64 }

#[repr(C)]
struct Parameter { name: *const c_char, text: *const c_char, number: f64 }

#[repr(C)]
pub struct Launch {
    benchmark: *const c_char,
    is_fp64: u64,
    seed: u64,
    first: u64,
    count: u64,
    buffers: *const Buffer,
    parameters: *const Parameter,
}

#[repr(C)]
pub struct Port {
    version: u32,
    threads: u32,
    name: *const u8,
    model: *const u8,
    compiler: *const u8,
    flags: *const u8,
    benchmarks: *const u8,
    run: unsafe extern "C" fn(&Launch) -> *const u8,
    only: *const u8,
    unavailable: *const u8,
    padding: u64,
    gpu: *const u8,
    pci_address: *const u8,
    memory_functions: [*const c_void; 8],
}

unsafe fn is(text: *const c_char, wanted: &str) -> bool {
    CStr::from_ptr(text).to_bytes() == wanted.as_bytes()
}

impl Launch {
    unsafe fn column<'a, T>(&self, name: &str) -> &'a mut [T] {
        let mut buffers = (0..).map(|n| &*self.buffers.add(n)).take_while(|each| !each.name.is_null());
        let buffer = buffers.find(|each| is(each.name, name)).expect(name);
        slice::from_raw_parts_mut(buffer.data.cast(), self.count as usize)
    }

    unsafe fn parameter(&self, name: &str) -> &Parameter {
        let mut parameters = (0..).map(|n| &*self.parameters.add(n)).take_while(|each| !each.name.is_null());
        parameters.find(|each| is(each.name, name)).expect(name)
    }
}

static THREADS: AtomicUsize = AtomicUsize::new(1);

/// Sets each output to `work` of its position, with an equal share for each thread.
fn fill(outputs: &mut [f64], work: impl Fn(usize) -> f64 + Sync) {
    let share = (outputs.len() - 1) / THREADS.load(Ordering::Relaxed) + 1;
    let work = &work;
    thread::scope(|scope| {
        for (number, part) in outputs.chunks_mut(share).enumerate() {
            scope.spawn(move || part.iter_mut().zip(number * share..).for_each(|(output, i)| *output = work(i)));
        }
    });
}

extern "C" {
    // The standard library has none, so this is C's.
    fn erfc(x: f64) -> f64;
}

fn normal_cdf(x: f64) -> f64 {
    unsafe { erfc(-x * std::f64::consts::FRAC_1_SQRT_2) / 2.0 }
}

unsafe fn black_scholes(launch: &Launch) {
    let is_put: &[u8] = launch.column("type");
    let [spot, strike, expiry, rate, dividend, volatility] =
        ["spot", "strike", "expiry", "rate", "dividend", "volatility"].map(|name| &*launch.column::<f64>(name));
    fill(launch.column("price"), |i| {
        let side = if is_put[i] == 1 { -1.0 } else { 1.0 };
        let (asset, cash) = (spot[i] * (-dividend[i] * expiry[i]).exp(), strike[i] * (-rate[i] * expiry[i]).exp());
        let deviation = volatility[i] * expiry[i].sqrt();
        if deviation == 0.0 {
            return (side * (asset - cash)).max(0.0);
        }
        let d1 = (asset / cash).ln() / deviation + deviation / 2.0;
        (side * (asset * normal_cdf(side * d1) - cash * normal_cdf(side * (d1 - deviation)))).max(0.0)
    });
}

/// A path's draws for the steps from 4 * block to 4 * block + 3, as philox.h makes them.
fn draw_normals(seed: u64, path: u64, block: u32) -> [f64; 4] {
    let (mut words, mut key) = ([path as u32, (path >> 32) as u32, block, 0], [seed as u32, (seed >> 32) as u32]);
    for _ in 0..10 {
        let (product0, product2) = (0xD2511F53 * words[0] as u64, 0xCD9E8D57 * words[2] as u64);
        let (high0, high2) = ((product0 >> 32) as u32, (product2 >> 32) as u32);
        words = [high2 ^ words[1] ^ key[0], product2 as u32, high0 ^ words[3] ^ key[1], product0 as u32];
        key = [key[0].wrapping_add(0x9E3779B9), key[1].wrapping_add(0xBB67AE85)];
    }
    let u = words.map(|word| (word as f64 + 0.5) / 4294967296.0);
    let [radius0, radius2] = [u[0], u[2]].map(|u| (-2.0 * u.ln()).sqrt());
    let [(sin1, cos1), (sin3, cos3)] = [u[1], u[3]].map(|u| (std::f64::consts::TAU * u).sin_cos());
    [radius0 * cos1, radius0 * sin1, radius2 * cos3, radius2 * sin3]
}

unsafe fn monte_carlo(launch: &Launch) {
    let [spot, strike, expiry, rate, dividend, volatility, steps] =
        ["spot", "strike", "expiry", "rate", "dividend", "volatility", "steps"].map(|name| launch.parameter(name).number);
    let side = if is(launch.parameter("type").text, "put") { -1.0 } else { 1.0 };
    let (seed, first, dt) = (launch.seed, launch.first, expiry / steps);
    let (drift, diffusion) = ((rate - dividend - volatility * volatility / 2.0) * dt, volatility * dt.sqrt());
    fill(launch.column("payoff"), |i| {
        let draws = (0..).flat_map(|block| draw_normals(seed, first + i as u64, block)).take(steps as usize);
        let log_return: f64 = draws.map(|draw| drift + diffusion * draw).sum();
        (-rate * expiry).exp() * (side * (spot * log_return.exp() - strike)).max(0.0)
    });
}

unsafe extern "C" fn run(launch: &Launch) -> *const u8 {
    if is(launch.benchmark, "black-scholes") { black_scholes(launch) } else { monte_carlo(launch) }
    ptr::null()
}

#[no_mangle]
pub extern "C" fn finbench_open(threads: u32) -> *const Port {
    THREADS.store(threads as usize, Ordering::Relaxed);
    Box::into_raw(Box::new(Port {
        version: 1,
        threads,
        name: "textbook\0".as_ptr(),
        model: "Rust threads\0".as_ptr(),
        // The Makefile sets these two variables.
        compiler: concat!(env!("COMPILER"), "\0").as_ptr(),
        flags: concat!(env!("BUILD_FLAGS"), "\0").as_ptr(),
        benchmarks: "black-scholes monte-carlo\0".as_ptr(),
        run,
        only: "precision=fp64 payoff=european\0".as_ptr(),
        unavailable: ptr::null(),
        padding: 0,
        gpu: ptr::null(),
        pci_address: ptr::null(),
        memory_functions: [ptr::null(); 8],
    }))
}
