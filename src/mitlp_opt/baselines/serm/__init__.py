"""`serm`: a recurrent model of the next check-in (Yao et al.). Only `network` needs torch."""
