name: Release gate
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  release-gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install './vendor/streameval[cli,plot]'  # The path of your copy of streameval.
      - name: Predict
        run: python make_release.py  # Your own step that scores the test set with both models.
      - name: Gate
        run: streameval compare --config release-gate.toml
      - name: Comment
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        run: gh pr comment ${{ github.event.number }} --body-file comment.md
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: release-page
          path: release.html
