from covey.cli import run

run()
