"""Where `pulumi` starts. With a `main:` in another folder, its dynamic providers would not find the virtualenv."""

from infra.stack import main

main()
