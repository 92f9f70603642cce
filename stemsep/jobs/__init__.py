"""What to separate, and where the results go.

    settings = load_settings()
    tracks = find_tracks(paths, settings.out)  # or [Track(path), ...], or from watch_folder
    steps = plan(tracks, settings, engine.models, Watcher())
    results = run_batch(steps, engine, Listener())  # in the tracks' order, with their outputs

A step is a `Job`, or the `Result` of a track that is finished or cannot be done. `run_job` does
one job. A caller that keeps the store's entry uses its halves, `fill_entry` and `export_entry`.
"""
