// Drives awkward.bide: names, nested types, bad arguments, cancellation and threads.

using static Check;

static class AwkwardChecks
{
    const long Forever = 3_600_000;

    public static async Task Values()
    {
        Same(await Awkward.LambdaAsync(@class: 1, class_: 2, @params: 3, cancellationToken_: 4), [1, 2, 3, 4]);
        Equal(Awkward.Len("é", 1), 3);
        Same<byte>(Awkward.List([0, 255]).Single(), [0, 255]);
        Same([Awkward.Awkward_(), Awkward.ToString_(), Awkward.AB(), Awkward.AB_()], [1L, 2, 3, 4]);
        Same([Awkward.Μ(), Awkward.Μ_(), Awkward.Größe(u20000: 7)], [5L, 6, 7]);
        Awkward.Idle();

        Awkward.Numbers lowest = new(sbyte.MinValue, short.MinValue, int.MinValue, long.MinValue, 0, 0, 0, 0, -0.5f, 0.1);
        Awkward.Numbers highest = new(127, 32767, int.MaxValue, long.MaxValue, 255, 65535, ~0u, ~0ul, 1e38f, 1e308);
        Equal(await Awkward.NumbersAsync(lowest), lowest);
        Equal(await Awkward.NumbersAsync(highest), highest);

        var big = new byte[1 << 20];
        new Random(1).NextBytes(big);
        var reader = await Awkward.ReaderAsync(new(Reader_: 1, Equals_: true, From: "", Bytes: [], More: big));
        Equal((reader.Reader_, reader.Equals_, reader.From, reader.Bytes.Length), (1, true, "", 0));
        Same(reader.More, big);

        Awkward.Value[] leaves =
            [new Awkward.Value.Value_(1), new Awkward.Value.Item1(2, "日本\0🙂"), new Awkward.Value.True()];
        Same(((Awkward.Value.Nested)await Awkward.ValueAsync(new Awkward.Value.Nested(leaves, new()))).Item1_, leaves);
        Awkward.Some<string?>?[] options = [null, new(null), new("é")];
        Same(await Awkward.NestedAsync(options), options);
        Equal(await Awkward.UnitAsync((new ValueTuple(), (null, true))), (new ValueTuple(), (null, true)));
        Equal(await Awkward.UnitAsync((null, (0, false))), (null, (0, false)));
        Same(await Awkward.GapsAsync().ToListAsync(), [null, 1]);
    }

    public static async Task Failures()
    {
        Equal((await Throws<ArgumentNullException>(() => Awkward.NestedAsync(null!))).ParamName, "value");
        await Throws<ArgumentNullException>(() => Awkward.ReaderAsync(new(1, true, null!, [], [])));
        await Throws<ArgumentException>(() => Awkward.NestedAsync([new("\ud800")]));
        List<Awkward.Value> cycle = [];
        cycle.Add(new Awkward.Value.Nested(cycle, new()));
        await Throws<InsufficientExecutionStackException>(() => Awkward.ValueAsync(cycle[0]));
        await Fails("panic: ", () => Task.FromResult(Awkward.Divide(1, 0)));
        await Fails("panic: dry", async () => await Awkward.DripAsync(0).ToListAsync());
        Equal(Awkward.Open(), 0);
    }

    public static async Task Cleanup()
    {
        using var source = new CancellationTokenSource();
        var held = Awkward.HoldAsync(Forever, source.Token);
        while (Awkward.Open() == 0) await Task.Delay(1);
        source.Cancel();
        Equal((await Throws<OperationCanceledException>(() => held)).CancellationToken, source.Token);
        Equal((held.IsCanceled, Awkward.Open()), (true, 0));
        Equal(Awkward.HoldAsync(Forever, source.Token).IsCanceled, true);

        await foreach (var item in Awkward.DripAsync(Forever))
        {
            Equal((item, Awkward.Open()), (0, 1));
            break;
        }
        Equal(Awkward.Open(), 0);

        using var later = new CancellationTokenSource();
        await Throws<OperationCanceledException>(async () =>
        {
            await foreach (var _ in Awkward.DripAsync(Forever).WithCancellation(later.Token)) later.CancelAfter(10);
        });
        Equal(Awkward.Open(), 0);
    }

    public static async Task Races()
    {
        await Task.WhenAll(Enumerable.Range(0, 2000).Select(async index =>
        {
            using var source = new CancellationTokenSource();
            var drained = Awkward.DripAsync(0, source.Token).ToListAsync().AsTask();
            for (int turn = 0; turn < index % 8; turn++) await Task.Yield();
            source.Cancel();
            Equal(await Throws<Exception>(() => drained) is OperationCanceledException or BideException, true);
        }));
        Equal(Awkward.Open(), 0);
    }

    public static Task Continuations() => Task.WhenAll(Enumerable.Range(0, 100).Select(_ =>
        Awkward.HoldAsync(50).ContinueWith(
            _ => Equal(Thread.CurrentThread.IsThreadPoolThread, true), TaskContinuationOptions.ExecuteSynchronously)));
}
