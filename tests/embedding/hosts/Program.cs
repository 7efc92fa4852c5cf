// Runs every check, or with `leave` exits while calls are still ending.

if (args is ["leave"])
{
    var calls = Enumerable.Range(0, 5000).Select(index => Awkward.HoldAsync(index / 10)).ToList();
    await calls[0];
    return 7;
}

await ProcessChecks.Signals();
Func<Task>[] checks =
[
    SvcChecks.Values, SvcChecks.Failures, SvcChecks.Streams, SvcChecks.ManyAtOnce,
    AwkwardChecks.Values, AwkwardChecks.Failures, AwkwardChecks.Cleanup, AwkwardChecks.Races,
    AwkwardChecks.Continuations,
    NativeChecks.Objects, NativeChecks.Ownership, NativeChecks.Collection, NativeChecks.Tasks, NativeChecks.NothingIsLost,
    NativeChecks.Callbacks, NativeChecks.CallbackFailures, NativeChecks.StreamsInward, NativeChecks.TypedErrors,
    NativeChecks.Values, NativeChecks.LongBytes, ProcessChecks.Churn,
];
foreach (var check in checks) await Task.Run(check);
Console.WriteLine("passed");
return 0;

static class Check
{
    public static void Equal<T>(T actual, T expected)
    {
        if (!Equals(actual, expected)) throw new Exception($"expected {expected}, not {actual}");
    }

    public static void Same<T>(IReadOnlyList<T> actual, IReadOnlyList<T> expected)
    {
        Equal(actual.Count, expected.Count);
        foreach (var (left, right) in actual.Zip(expected)) Equal(left, right);
    }

    public static async Task<T> Throws<T>(Func<Task> action) where T : Exception
    {
        try
        {
            await action();
        }
        catch (T expected)
        {
            return expected;
        }
        throw new Exception($"expected {typeof(T)}");
    }

    /// <summary>Collects garbage until the condition holds.</summary>
    public static async Task Collected(Func<bool> condition)
    {
        for (int attempt = 0; !condition(); attempt++)
        {
            if (attempt == 2000) throw new Exception("something is never collected");
            GC.Collect();
            await Task.Delay(10);
        }
    }

    public static async Task Fails(string text, Func<Task> action)
    {
        string message = (await Throws<BideException>(action)).Message;
        if (!message.Contains(text)) throw new Exception($"expected {text} in {message}");
    }
}
