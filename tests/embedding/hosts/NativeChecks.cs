// Drives native.bide and overloads.bide: objects, tasks, callbacks, streams inward, typed errors and collections.

using System.Runtime.CompilerServices;
using static Check;

static class NativeChecks
{
    static readonly TimeSpan Never = TimeSpan.FromHours(1), Brief = TimeSpan.FromMilliseconds(5), None = TimeSpan.Zero;

    public static async Task Objects()
    {
        var session = await Native.Session.NewAsync(slowDrop: true);
        await using (session)
        {
            var pushes = Enumerable.Range(0, 50).Select(number => session.PushAsync(number, number < 2 ? Brief : None));
            Same(await Task.WhenAll(pushes.ToList()), [.. Enumerable.Range(1, 50).Select(count => (long)count)]);
            Equal((session.Count(), Native.Live()), (50, 1));
        }
        Equal(Native.Live(), 0);
        await session.DisposeAsync();
        await Throws<ObjectDisposedException>(() => session.PeekAsync(None));

        Task<long> pushed;
        using (var first = new Native.Session(slowDrop: true))
        {
            await Throws<ObjectDisposedException>(() => first.AbsorbAsync(session));
            await Throws<ArgumentNullException>(() => first.AbsorbAsync(null!));
            await Fails("given twice", () => first.AbsorbAsync(first));
            pushed = first.PushAsync(1, Brief);
        }
        Equal((await pushed, Native.Live()), (1, 0));

        Equal(await Native.MaybeSessionAsync(false), null);
        await (await Native.MaybeSessionAsync(true))!.DisposeAsync();
        await foreach (var each in Native.SessionsAsync(3)) each.Dispose();
        Equal(Native.Live(), 0);

        using var counter = await Native.Counter.NewAsync(1);
        Equal(counter.Add(2), 3);
        Same(await counter.UpwardAsync(2).ToListAsync(), [3, 4]);
        Equal((new Overloads.Dispose_(() => 4).Dispose__(), Overloads.Dispose_.Zero().Dispose__()), (4, 0));
    }

    public static async Task Ownership()
    {
        await using var finished = new Native.Session(false);
        await Throws<OperationCanceledException>(() => finished.FinishAsync(new CancellationToken(true)));
        await finished.PushAsync(7, None);
        Same(await finished.FinishAsync(), [7]);
        await Throws<ObjectDisposedException>(() => finished.FinishAsync());

        await using var drained = new Native.Session(false);
        await drained.PushAsync(8, None);
        var items = drained.DrainAsync();
        Same(await items.ToListAsync(), [8]);
        await Throws<ObjectDisposedException>(async () => await items.ToListAsync());
        Equal(Native.Live(), 0);

        await using var refused = Overloads.Dispose_.Zero();
        await Fails("given twice", () => refused.MergeAsync(refused));
        await Throws<ObjectDisposedException>(() => Task.FromResult(refused.Dispose__()));
    }

    public static async Task Collection()
    {
        long before = Native.Drops();
        await Task.Run(async () =>
        {
            _ = new Native.Session(false);
            _ = new Native.Session(false).DrainAsync();
            var session = new Native.Session(false);
            await session.PushAsync(1, None);
            await session.DrainAsync().GetAsyncEnumerator().MoveNextAsync();
            await Native.SessionLaterAsync(None);
            await Native.SessionLaterAsync(Never);
        });
        await Collected(() => Native.Drops() == before + 5);
        Equal(Native.Live(), 0);
    }

    public static async Task Tasks()
    {
        Equal(await await Native.LaterAsync(Brief, 3), 3);
        Equal((await Overloads.Begin(2)).Id, 2);
        await Fails("negative", async () => await await Native.LaterAsync(None, -1));

        var endless = await Native.LaterAsync(Never, 0);
        Equal(endless.IsCompleted, false);
        endless.Cancel();
        await Throws<OperationCanceledException>(endless.AsTask);

        var unwanted = await Native.SessionLaterAsync(None);
        while (!unwanted.IsCompleted) await Task.Delay(1);
        await unwanted.DisposeAsync();
        await (await Native.SessionLaterAsync(Never)).DisposeAsync();
        Equal(Native.Live(), 0);

        var wanted = await Native.SessionLaterAsync(None);
        await using var session = await wanted;
        await wanted.DisposeAsync();
        Equal(session.Count(), 0);
    }

    public static async Task NothingIsLost()
    {
        long taken = 0;
        for (int number = 0; number < 200; number++)
        {
            using var source = new CancellationTokenSource();
            var (taker, put) = (Native.TakeAsync(source.Token), Native.PutAsync(number));
            if (number % 2 == 0) await put;
            source.Cancel();
            await Task.WhenAll(put, Task.WhenAny(taker));
            if (!taker.IsCanceled) taken++;
        }
        Equal(taken + Native.Queued(), 200);
    }

    public static async Task Callbacks()
    {
        var local = new AsyncLocal<string> { Value = "flows" };
        Equal(await Native.ApplyAsync((n, s) => $"{n}{s} {Thread.CurrentThread.IsThreadPoolThread} {local.Value}", 1),
            "1é True flows");
        Equal(await Native.ApplyAsync(async (n, s) => { await Task.Yield(); return s + n; }, 2), "é2");
        Equal(await Native.ApplyAsync((n, s, token) => Native.ApplyAsync((_, _) => "inner", n, token), 3), "inner");
        Equal(await Native.ApplyPromisedAsync(flag => flag && Thread.CurrentThread.IsThreadPoolThread), true);

        int caller = Environment.CurrentManagedThreadId;
        Same<byte>(Native.ApplyPlainly(bytes => [.. bytes, (byte)(Environment.CurrentManagedThreadId - caller)], [9]), [9, 0]);
        Same<byte>(Native.ApplyPlainly(async bytes => { await Task.Delay(1); return bytes; }, [9]), [9]);

        long seen = 0;
        Equal(await Overloads.BothAsync(async number => { await Task.Delay(5); seen = number; }, () => seen), 1);
        Equal(await Overloads.FourAsync(() => 1, () => 2, () => 3, () => 4), 10);

        bool isCleanedUp = false;
        Equal(await Native.ApplyWithinAsync(async token =>
        {
            await Task.Delay(Never, token).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            await Task.Delay(5);
            isCleanedUp = true;
            token.ThrowIfCancellationRequested();
            return 0;
        }, TimeSpan.FromMilliseconds(100)), null);
        Equal(isCleanedUp, true);

        using var counter = new Native.Counter(5);
        var observer = await Observe(counter, number => seen = number);
        GC.Collect();
        await counter.AnnounceAsync();
        Equal(seen, 5);
        await counter.DisposeAsync();
        await Collected(() => !observer.IsAlive);
    }

    public static async Task CallbackFailures()
    {
        Equal(await Native.CaughtAsync(() => throw new FormatException("odd")), "caught FormatException: odd");
        Equal((await Throws<ArgumentNullException>(() => Native.ApplyAsync((_, _) => (string)null!, 0))).ParamName, "result");
        await Task.WhenAll(Enumerable.Range(0, 100).Select(async index =>
        {
            Exception own = index % 2 == 0 ? new FormatException("same \ud800") : new OperationCanceledException();
            Equal(await Throws<Exception>(() => Native.ApplyAsync((_, _) => throw own, 0)), own);
        }));

        var failure = new FormatException();
        Equal(await Throws<Exception>(() => Task.FromResult(Native.ApplyPlainly(_ => throw failure, []))), failure);
        using var counter = new Native.Counter(0);
        await counter.ObserveAsync(_ => throw failure);
        Equal(await Throws<Exception>(() => counter.AnnounceAsync()), failure);
    }

    public static async Task StreamsInward()
    {
        int closed = 0;
        var failure = new FormatException();
        async IAsyncEnumerable<long> Numbers(bool fails, [EnumeratorCancellation] CancellationToken token = default)
        {
            try
            {
                for (long number = 1; number <= 3; number++) yield return number;
                if (fails) throw failure;
                await Task.Delay(Never, token);
            }
            finally
            {
                Equal(Thread.CurrentThread.IsThreadPoolThread, true);
                await Task.Delay(5, CancellationToken.None);
                closed++;
            }
        }

        Equal((await Native.SumFirstAsync(Numbers(false), 2), closed), (3, 1));
        Equal(await Throws<Exception>(() => Native.SumFirstAsync(Numbers(true), 9)), failure);
        Equal(await Throws<Exception>(async () => await Native.DoubledAsync(Numbers(true)).ToListAsync()), failure);

        using var source = new CancellationTokenSource();
        await Throws<OperationCanceledException>(async () =>
        {
            await foreach (long number in Native.DoubledAsync(Numbers(false), source.Token))
            {
                if (number == 6) source.CancelAfter(Brief);
            }
        });
        Equal(closed, 4);

        var again = Native.DoubledAsync(new long[] { 1, 2 }.ToAsyncEnumerable());
        Same(await again.Concat(again).ToListAsync(), [2, 4, 2, 4]);
    }

    public static async Task TypedErrors()
    {
        var missing = await Throws<Native.MissingException>(() => Native.FailAsync(0));
        Equal(missing.Value.Key, "a key that is not short");
        Same(missing.Value.Tried, [1, 2]);
        Equal((await Throws<Native.RefusalException>(() => Native.FailAsync(1))).Value, new Native.Refusal.TooLarge(9, 8));
        Equal((await Throws<Native.IntException>(() => Native.FailAsync(2))).Value, 7);
        await Throws<Native.OpaqueException>(() => Native.FailAsync(3));
        await Fails("a key that is not short", () => Native.FailAsync(0));
        Equal((await Throws<BideException>(() => Native.FailAsync(4))).GetType(), typeof(BideException));
    }

    public static async Task Values()
    {
        var inverse = await Native.InvertAsync(new Dictionary<string, IReadOnlySet<long>>
        {
            ["a"] = new HashSet<long> { 1, 2 },
            ["b"] = new SortedSet<long> { 2 },
        });
        Equal((inverse.Count, inverse[1].SetEquals(["a"]), inverse[2].SetEquals(["a", "b"])), (2, true, true));

        Equal(Native.Twice(TimeSpan.FromTicks(-21)), TimeSpan.FromTicks(-42));
        await Throws<ArgumentOutOfRangeException>(() => Native.LaterAsync(TimeSpan.MaxValue, 0));

        var turned = (Native.Refusal.TooLarge)Native.TurnRefusal(new Native.Refusal.TooLarge(Size: 1, Limit: 2));
        Equal((turned.Size, turned.Limit, turned.Item1, turned.Item2), (2, 1, 2, 1));
        Equal(turned with { Item1 = 5 }, new Native.Refusal.TooLarge(Item1: 5, Item2: 1));
        Equal(turned.ToString(), "TooLarge { Size = 2, Limit = 1 }");
        Equal(Overloads.Turned(new Overloads.Named.Swapped(1, 2)) is Overloads.Named.Swapped { Item1: 1, Item2_: 1 }, true);
        Equal(new Overloads.Named.Other(One_: "x").Value, "x");
    }

    public static async Task LongBytes()
    {
        var bytes = new byte[4 << 20];
        new Random(2).NextBytes(bytes);
        long before = GC.GetAllocatedBytesForCurrentThread();
        var same = Native.SameBytes(bytes);
        Equal((GC.GetAllocatedBytesForCurrentThread() - before) / bytes.Length, 1);

        var later = Native.SameBytesLaterAsync(same);
        Array.Clear(same);
        Equal((await later).SequenceEqual(bytes), true);
        Equal(Native.ApplyPlainly(given => given[1..], bytes).SequenceEqual(bytes[1..]), true);
    }

    static async Task<WeakReference> Observe(Native.Counter counter, Action<long> observer)
    {
        Action<long> own = number => observer(number);
        await counter.ObserveAsync(own);
        return new(own);
    }
}
