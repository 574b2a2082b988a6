"""NetClus (Mitra et al.): the sites that cover the most trips within a detour."""
