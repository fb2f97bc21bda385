"""Dense layers for cores with no DSP extension: three multiplies serve a quad of filters."""
