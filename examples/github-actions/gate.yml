# Gates a pull request to DataFusion against the commit that it branched from.
# Copy this file to .github/workflows/ and builds.yaml to .github/, and set the variables LAYOUTBENCH_GIT and
# LAYOUTBENCH_REV to the address of layoutbench's repository and a commit of it.
name: Performance gate

# Pull requests share only what their base branch has cached, so a push to it builds layoutbench and gates nothing.
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  gate:
    # The cached binary needs the libraries of the system that built it, so the cache's key names this one too.
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      # The merge of the pull request, and its first parent: the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/cache/restore@v4
        id: cached
        with:
          path: ~/.layoutbench/bin
          key: layoutbench-ubuntu-24.04-${{ vars.LAYOUTBENCH_REV }}

      - name: Build layoutbench
        if: steps.cached.outputs.cache-hit != 'true'
        env:
          LAYOUTBENCH_GIT: ${{ vars.LAYOUTBENCH_GIT }}
          LAYOUTBENCH_REV: ${{ vars.LAYOUTBENCH_REV }}
        run: cargo install --locked --git "$LAYOUTBENCH_GIT" --rev "$LAYOUTBENCH_REV" --root ~/.layoutbench layoutbench

      # Saved at once, since `actions/cache` saves nothing when the gate fails.
      - uses: actions/cache/save@v4
        if: steps.cached.outputs.cache-hit != 'true'
        with:
          path: ~/.layoutbench/bin
          key: ${{ steps.cached.outputs.cache-primary-key }}

      - name: Put layoutbench on the path
        run: echo ~/.layoutbench/bin >> "$GITHUB_PATH"

      - name: Build both sides
        if: github.event_name == 'pull_request'
        run: |
          mkdir builds
          git checkout --quiet "$GITHUB_SHA^"
          cargo build --release --package datafusion-cli
          cp target/release/datafusion-cli builds/base
          git checkout --quiet "$GITHUB_SHA"
          cargo build --release --package datafusion-cli
          cp target/release/datafusion-cli builds/candidate

      - name: Gate
        if: github.event_name == 'pull_request'
        run: layoutbench gate .github/builds.yaml --base base --candidate candidate --budget 15m --out gate

      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('gate/gate.md') != '' }}
        run: cat gate/gate.md >> "$GITHUB_STEP_SUMMARY"

      # A pull request from a fork gets a token that cannot comment.
      - name: Comment
        if: ${{ !cancelled() && hashFiles('gate/gate.md') != '' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          issues=repos/$GITHUB_REPOSITORY/issues
          { cat gate/gate.md; echo '<!-- layoutbench -->'; } > comment.md
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | contains("<!-- layoutbench -->"))) | .id'
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh pr comment "$NUMBER" --body-file comment.md
          fi

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          name: gate
          path: gate
