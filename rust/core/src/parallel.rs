//! A fork-safe, interruptible parallel loop in which the caller works too.
//!
//! Tasks have fixed bounds and write disjoint outputs, so the thread count changes no bit.

use crate::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const SPIN: Duration = Duration::from_micros(200);
/// The first that is set wins: ours, rayon's, OpenMP's, then Slurm, PBS, Grid Engine and LSF.
const THREAD_VARIABLES: [&str; 7] = [
    "TIERRA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "OMP_NUM_THREADS",
    "SLURM_CPUS_PER_TASK",
    "NCPUS",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
];
pub const MAX_THREADS: usize = 1024;

static THREADS: AtomicUsize = AtomicUsize::new(0);
static HELPERS: AtomicPtr<Helpers> = AtomicPtr::new(std::ptr::null_mut());
static INTERRUPTED: OnceLock<fn() -> bool> = OnceLock::new();

struct Helpers {
    process: u32,
    pool: ThreadPool,
}

/// Installs the check that long loops poll, on the calling thread only.
pub fn on_interrupt(check: fn() -> bool) {
    INTERRUPTED.get_or_init(|| check);
}

/// Sets the thread count; zero restores the default.
pub fn set_threads(count: usize) {
    THREADS.store(count, Ordering::Relaxed);
}

pub fn threads() -> usize {
    if THREADS.load(Ordering::Relaxed) == 0 {
        set_threads(default_threads());
    }
    THREADS.load(Ordering::Relaxed).max(1)
}

fn default_threads() -> usize {
    let available = std::thread::available_parallelism().map_or(1, usize::from);
    THREAD_VARIABLES
        .iter()
        .filter_map(|name| std::env::var(name).ok()?.split(',').next()?.trim().parse::<usize>().ok())
        .find(|&count| count > 0)
        .map_or(available, |count| count.min(available))
}

const fn assert_shareable<T: Sync>() {}

/// The pool of this process. No lock is taken, as a fork could copy it held, and an outgrown or
/// inherited pool is leaked, as its threads may be busy or gone.
#[expect(unsafe_code)]
fn helpers(count: usize) -> Option<&'static ThreadPool> {
    let process = std::process::id();
    const { assert_shareable::<Helpers>() };
    // SAFETY: only the store below writes `HELPERS`, so the pointer is null or comes from `Box::leak`:
    // aligned, and never freed. That store's Release and this load's Acquire make the initialised value
    // visible here. Nothing ever takes a `&mut` to it, and `Helpers` is `Sync`, as asserted above, so
    // threads may share it. A forked child has a valid copy, of which it reads only `process`.
    let current = unsafe { HELPERS.load(Ordering::Acquire).as_ref() };
    if let Some(helpers) = current
        && helpers.process == process
        && helpers.pool.current_num_threads() >= count
    {
        return Some(&helpers.pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(count).build().ok()?;
    let fresh: &Helpers = Box::leak(Box::new(Helpers { process, pool }));
    HELPERS.store(std::ptr::from_ref(fresh).cast_mut(), Ordering::Release);
    Some(&fresh.pool)
}

/// What a thread inside `for_each` knows of its loop.
struct Watch {
    cancelled: Arc<AtomicBool>,
    /// When the calling thread last looked for an interrupt. Helpers never look.
    polled: Option<Instant>,
}

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// Lets a long task stop early when its loop has been interrupted.
pub fn check_cancelled() -> Result<()> {
    let Some(mut watch) = WATCH.take() else {
        return Ok(());
    };
    if watch.polled.is_some_and(|polled| polled.elapsed() > POLL_INTERVAL) {
        if INTERRUPTED.get().is_some_and(|interrupted| interrupted()) {
            watch.cancelled.store(true, Ordering::Relaxed);
        }
        watch.polled = Some(Instant::now());
    }
    let cancelled = watch.cancelled.load(Ordering::Relaxed);
    WATCH.set(Some(watch));
    if cancelled { Err(Error::Interrupted) } else { Ok(()) }
}

/// Runs `work` on every task. Of several failures the earliest task's is returned.
pub fn for_each<T>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let extra = threads().min(tasks.len()).saturating_sub(1);
    let queue = Mutex::new((tasks.enumerate(), None::<(usize, Error)>));
    let cancelled = Arc::new(AtomicBool::new(false));
    let busy = AtomicUsize::new(0);
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || {
        let (tasks, failure) = &mut *lock();
        if failure.is_some() { None } else { tasks.next() }
    };
    let drain = |caller: bool| {
        WATCH.set(Some(Watch { cancelled: cancelled.clone(), polled: caller.then(Instant::now) }));
        let working = Working::start(&busy);
        while let Some((index, task)) = next() {
            if let Err(error) = work(task).and_then(|()| check_cancelled()) {
                let failure = &mut lock().1;
                if failure.as_ref().is_none_or(|(first, _)| index < *first) {
                    *failure = Some((index, error));
                }
            }
        }
        drop(working);
        // Stay alert to Ctrl-C while a helper finishes. Most tasks end sooner than a sleep would.
        let waiting = Instant::now();
        while caller && busy.load(Ordering::Acquire) > 0 && check_cancelled().is_ok() {
            if waiting.elapsed() < SPIN { std::thread::yield_now() } else { std::thread::sleep(SPIN) }
        }
        WATCH.set(None);
    };
    match (extra > 0).then(|| helpers(threads() - 1)).flatten() {
        Some(pool) => pool.in_place_scope(|scope| {
            for _ in 0..extra {
                scope.spawn(|_| drain(false));
            }
            drain(true);
        }),
        None => drain(true),
    }
    if cancelled.load(Ordering::Relaxed) {
        return Err(Error::Interrupted);
    }
    let failure = lock().1.take();
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// Counts a thread as busy until it is dropped, by a panic too.
struct Working<'a>(&'a AtomicUsize);

impl<'a> Working<'a> {
    fn start(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, Ordering::AcqRel);
        Self(count)
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

/// How many items of `cost` operations each make a task worth handing to another thread.
pub fn items_per_task(cost: usize) -> usize {
    const TASK_OPERATIONS: usize = 1 << 17;
    TASK_OPERATIONS.div_ceil(cost.max(1))
}
